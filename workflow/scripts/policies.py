from paddock import Result, Step
from paddock.studies.pac_bayes.policies import draw_policies


def main(step: Step) -> Result | None:
    return draw_policies(step)
