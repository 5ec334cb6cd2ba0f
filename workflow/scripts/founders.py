from paddock import Result, Step
from paddock.studies.morphology.generations import found


def main(step: Step) -> Result | None:
    return found(step)
