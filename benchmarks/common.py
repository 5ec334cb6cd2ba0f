"""What the benchmarks share: the form of a figure, and the experiment that they measure."""

from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import NamedTuple

from paddock.config.compose import compose
from paddock.driving.routes.job import make_routes
from paddock.driving.settings import DrivingSettings
from paddock.store.steps import Step
from paddock.studies.driving.plan import plan

CORES = 2
_ROUNDS = 7


class Figure(NamedTuple):
    name: str
    unit: str
    paddock: float
    peer_name: str
    peer: float


def medians(*rounds: Callable[[], float]) -> list[float]:
    """They take turns, so all meet the same noise. The first round of each only warms up."""
    rates = [[each() for each in rounds] for _ in range(_ROUNDS + 1)]
    return [median(column) for column in zip(*rates[1:], strict=True)]


def plan_driving(
    folder: Path, overrides: str = "", name: str = "PPO_000"
) -> tuple[Step, DrivingSettings]:
    """Its training step, as an experiment in `folder`, with the routes made."""
    experiment = plan(folder / name / "steps", compose(Path("config"), name, overrides))
    for routes in experiment.shared:
        if not routes.is_finished():
            routes.save()
            routes.finish(make_routes(routes))
    assert isinstance(experiment.settings, DrivingSettings)
    return experiment.own[0], experiment.settings
