"""What the benchmarks share: the form of a figure, and the experiment that they measure."""

from pathlib import Path
from typing import NamedTuple

from paddock.driving.plan import plan
from paddock.driving.routes.job import make_routes
from paddock.driving.settings import DrivingSettings
from paddock.experiment.compose import compose
from paddock.experiment.steps import Step

CORES = 2


class Figure(NamedTuple):
    name: str
    unit: str
    paddock: float
    peer_name: str
    peer: float


def plan_ppo_000(folder: Path, overrides: str = "") -> tuple[Step, DrivingSettings]:
    """Its training step, as an experiment in `folder`, with the routes made."""
    experiment = plan(folder / "PPO_000" / "steps", compose(Path("config"), "PPO_000", overrides))
    for routes in experiment.shared:
        if not routes.is_finished():
            routes.save()
            routes.finish(make_routes(routes))
    assert isinstance(experiment.settings, DrivingSettings)
    return experiment.own[0], experiment.settings
