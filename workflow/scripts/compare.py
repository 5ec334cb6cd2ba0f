from paddock import Result, Step
from paddock.studies.imitation.comparison import compare


def main(step: Step) -> Result | None:
    return compare(step)
