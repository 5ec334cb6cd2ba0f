from paddock import Result, Step
from paddock.studies.programs.job import collect


def main(step: Step) -> Result | None:
    return collect(step)
