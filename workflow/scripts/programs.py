from paddock import Result, Step
from paddock.studies.programs.job import run_programs


def main(step: Step) -> Result | None:
    return run_programs(step)
