from paddock import Result, Step
from paddock.studies.morphology.generations import rank


def main(step: Step) -> Result | None:
    return rank(step)
