from paddock import Result, Step
from paddock.studies.imitation.jobs import collect


def main(step: Step) -> Result | None:
    return collect(step)
