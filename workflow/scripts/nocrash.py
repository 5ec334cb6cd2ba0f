from paddock import Step
from paddock.studies.imitation.jobs import score


def main(step: Step) -> None:
    score(step)
