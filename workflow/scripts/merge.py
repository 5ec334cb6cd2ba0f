from paddock import Result, Step
from paddock.studies.leaderboard.merging import merge


def main(step: Step) -> Result:
    return merge(step)
