from paddock import Result, Step
from paddock.studies.pac_bayes.matrix import join_shards


def main(step: Step) -> Result | None:
    return join_shards(step)
