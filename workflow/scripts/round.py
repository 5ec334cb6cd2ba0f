from paddock import Result, Step
from paddock.studies.imitation.round_summary import sum_up_round


def main(step: Step) -> Result | None:
    return sum_up_round(step)
