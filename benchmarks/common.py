"""What the benchmarks share: the form of a figure, and the experiment that they measure."""

import contextlib
import copy
import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median
from typing import NamedTuple

import torch

from paddock.algos.actor_critic import one_step
from paddock.algos.job import chunks_of
from paddock.algos.ppo import PPO
from paddock.algos.runner import Runner
from paddock.config.compose import compose
from paddock.driving.routes.job import make_routes
from paddock.driving.settings import DrivingSettings
from paddock.envs.launch import add_workers
from paddock.envs.pool import Pool
from paddock.runtime.supervisor import Supervisor
from paddock.store.steps import Step
from paddock.studies.driving.plan import plan
from paddock.training.ranks import Ranks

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


@contextlib.contextmanager
def with_workers(train: Step, settings: DrivingSettings, ranks: Ranks) -> Iterator[Runner]:
    """The step's learner in this process, with a worker for each core."""
    with (
        tempfile.TemporaryDirectory() as logs,
        Supervisor(Path(logs), Path(logs, "events"), settings.site) as supervisor,
    ):
        cores = CORES if not torch.cuda.is_available() else len(os.sched_getaffinity(0))
        addresses = add_workers(supervisor, chunks_of(train), cores)
        supervisor.wait_until_ready()
        yield Runner(Pool.connect(addresses), settings.algo, settings.seed, ranks)


def network_alone(runner: Runner) -> Callable[[], None]:
    """An update of a copy of its PPO, on data that is already there: acting passes and epochs."""
    ours = runner.learner
    assert isinstance(ours, PPO)
    agent, envs = copy.deepcopy(runner.agent), runner.envs
    twin = PPO(ours.settings, agent, envs, runner.ranks, seed=0)
    twin.setup()
    batch, first_weights = twin.collect(), copy.deepcopy(agent.state_dict())
    at_once = envs.num_envs // len(envs.pool.halves)

    def update() -> None:
        agent.load_state_dict(first_weights)  # Hundreds of epochs on one batch would diverge.
        with torch.no_grad():
            for rows in batch.observations.split(at_once):
                twin.head.sample(one_step(agent, rows, twin.hidden_states[:at_once])[0])
        twin.learn(batch)
        twin.logged.clear()

    return update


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
