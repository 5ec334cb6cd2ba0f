from paddock import Result, Step
from paddock.driving.routes.job import make_routes


def main(step: Step) -> Result | None:
    return make_routes(step)
