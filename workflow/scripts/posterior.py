from paddock import Result, Step
from paddock.studies.pac_bayes.certificate import choose_posterior


def main(step: Step) -> Result | None:
    return choose_posterior(step)
