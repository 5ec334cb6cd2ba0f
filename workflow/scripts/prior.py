from paddock import Step
from paddock.runtime.parallel.job import work_in_parallel


def main(step: Step) -> None:
    work_in_parallel(step)
