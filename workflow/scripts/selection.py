from paddock import Result, Step
from paddock.studies.morphology.generations import select


def main(step: Step) -> Result | None:
    return select(step)
