from paddock import Result, Step
from paddock.studies.imitation.buffer import update_buffer


def main(step: Step) -> Result | None:
    return update_buffer(step)
