from paddock import Result, Step
from paddock.studies.pac_bayes.certificate import put_to_test


def main(step: Step) -> Result | None:
    return put_to_test(step)
