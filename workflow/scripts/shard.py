from paddock import Step
from paddock.studies.pac_bayes.jobs import fill


def main(step: Step) -> None:
    fill(step)
