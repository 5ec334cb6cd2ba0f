from paddock import Result, Step
from paddock.driving.maps.downloads import download_town


def main(step: Step) -> Result | None:
    return download_town(step)
