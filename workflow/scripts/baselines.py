from paddock import Result, Step
from paddock.studies.driving.baselines import score_baselines


def main(step: Step) -> Result | None:
    return score_baselines(step)
