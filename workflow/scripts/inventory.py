from paddock import Result, Step
from paddock.studies.imitation.inventory import take_inventory


def main(step: Step) -> Result | None:
    return take_inventory(step)
