from paddock import Result, Step
from paddock.studies.leaderboard.job import drive_route


def main(step: Step) -> Result:
    return drive_route(step)
