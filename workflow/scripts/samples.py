from paddock import Result, Step
from paddock.studies.imitation.samples import make_samples


def main(step: Step) -> Result | None:
    return make_samples(step)
