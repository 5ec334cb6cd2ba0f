"""Held-out scores during training.

A supervised process of its own plays the episodes, on a copy of the agent. So they change nothing
in the training, and a simulator that crashes there is replaced like any other.
"""

import sys
from pathlib import Path
from typing import Any

import torch

from paddock.algos.agent import Agent
from paddock.algos.kinds import Training
from paddock.config.factories import resolve
from paddock.envs.channels import HostLost, WorkerChannel
from paddock.runtime import heartbeat
from paddock.runtime.endings import stop_on_signals
from paddock.runtime.serving import serve
from paddock.store.steps import Step
from paddock.training.checkpoints import save_checkpoint

_MODEL_FILE = "validating.pth"


class Validator:
    """The learner's side. Without an `address`, the episodes are played in this process."""

    def __init__(self, step: Step, address: Path | None) -> None:
        self.every_samples: int = step.settings["validation"]["every_samples"]
        self.stop_below: list[float | None] | None = step.settings["validation"].get("stop_below")
        self._step, self._channel = step, address and WorkerChannel(address)

    def is_hopeless(self, best_score: float, samples: int) -> bool:
        """Whether the best score so far is below the limit for this many samples."""
        limit = dict(enumerate(self.stop_below or (), 1)).get(samples // self.every_samples)
        return limit is not None and best_score < limit

    def __call__(self, agent: Agent) -> dict[str, float]:
        """The study's numbers. The first is the score, by which the best model is chosen."""
        save_checkpoint(path := self._step.folder / _MODEL_FILE, {"agent": agent.export()})
        numbers = _ask(self._channel) if self._channel else _validate(self._step)
        path.unlink()
        return numbers


def _ask(channel: WorkerChannel) -> Any:
    while True:
        channel.connect()
        channel.send("validate")
        try:
            numbers = channel.receive()
        except HostLost:
            continue
        channel.close()
        return numbers


def _validate(step: Step) -> dict[str, float]:
    agent = Agent.load_for(step.folder / _MODEL_FILE, step.settings["algo"])
    numbers = resolve(str(step.details_as(Training).validator))(step, agent)
    heartbeat.count_progress()
    return numbers


if __name__ == "__main__":
    stop_on_signals()
    torch.set_num_threads(1)
    with heartbeat.giving_up_if_hopeless():
        own = Step.load(Path(sys.argv[2]))
        serve(lambda command: _validate(own) if command == "validate" else [], Path(sys.argv[1]))
