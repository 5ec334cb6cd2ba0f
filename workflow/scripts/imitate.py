from paddock import Step
from paddock.studies.imitation.jobs import imitate


def main(step: Step) -> None:
    imitate(step)
