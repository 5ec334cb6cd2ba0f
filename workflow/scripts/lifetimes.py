from paddock import Step
from paddock.studies.morphology.jobs import live


def main(step: Step) -> None:
    live(step)
