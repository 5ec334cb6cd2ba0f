from paddock import Result, Step
from paddock.studies.morphology.generations import sum_up


def main(step: Step) -> Result | None:
    return sum_up(step)
