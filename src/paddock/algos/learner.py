"""The base of every learner, built in or the user's. docs/own-algorithm.md shows it at work."""

import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from paddock.algos.agent import Agent
from paddock.algos.settings import LearnerSettings
from paddock.algos.vector_env import VectorEnv
from paddock.errors import InputError
from paddock.training.ranks import Ranks


class Learner(ABC):
    """Each rank has one. Whatever `setup` and `update` keep in its attributes is checkpointed.

    The global generators of torch, NumPy and Python are seeded before each of those calls.
    """

    Settings: Any = LearnerSettings
    is_set_up = True
    """False for a built-in learner until its own `setup` has run."""

    def __init__(
        self, settings: Any, agent: Agent, envs: VectorEnv, ranks: Ranks, seed: int
    ) -> None:
        self.settings, self.agent, self.envs, self.ranks = settings, agent, envs, ranks
        self.device, self.seed = ranks.device, seed
        self.logged: defaultdict[str, list[Any]] = defaultdict(list)
        self.averaged: list[Tensor] = []
        """Gradients that are already those of all ranks, and that no step has used yet."""

    @staticmethod
    def make_actor(inputs: int, outputs: int, settings: Any) -> nn.Module:
        """Override it for an `agent.actor` of your own, in place of that of `algo.network`."""
        raise NotImplementedError

    @abstractmethod
    def setup(self) -> None:
        """Make the networks, optimisers and buffers. Modules are then moved to the device."""

    @abstractmethod
    def update(self) -> Mapping[str, Tensor | float] | None:
        """Step the environments `rollout_steps` times, and learn. What it returns is logged."""

    @property
    def samples(self) -> int:
        """The steps so far, of all environments of all ranks."""
        return self.envs.samples

    @property
    def progress(self) -> float:
        """From 0 at the start of training to 1 at its end."""
        return min(self.samples / planned_samples(self), 1.0)

    def log(self, name: str, value: Tensor | float) -> None:
        """The mean over the update and the ranks goes to `training.csv` and TensorBoard."""
        if isinstance(value, Tensor):  # It is read after the update, so that a GPU need not wait.
            value = value.detach().float().mean()
        self.logged[name].append(value)

    def average_gradients(self, optimiser: torch.optim.Optimizer) -> None:
        """Over the ranks. The optimiser's `step` does this, unless you have: say, to clip them."""
        if self.ranks.count > 1:
            gradients = [each.grad for each in parameters_of(optimiser) if each.grad is not None]
            if list(map(id, gradients)) != list(map(id, self.averaged)):
                self.require_agreement(f"steps {sum(map(torch.numel, gradients))} weights")
                self.ranks.average(gradients)
                self.averaged = gradients

    def require_agreement(self, doing: str) -> None:
        """Ranks that are out of step would otherwise abort deep inside their next exchange."""
        if ":" in self.settings.name and len(set(all_doing := self.ranks.gather(doing))) > 1:
            told = ", and ".join(f"one {each}" for each in dict.fromkeys(all_doing))
            raise InputError(
                f"The ranks of {self.settings.name} are out of step: {told}. Decide on optimiser "
                "steps by self.samples, and not by one rank's buffer or episodes."
            )


def planned_samples(learner: Learner) -> int:
    """`total_samples`, rounded up to whole updates."""
    per_update = learner.settings.rollout_steps * learner.envs.num_envs * learner.ranks.count
    return math.ceil(learner.settings.total_samples / per_update) * per_update


def parameters_of(optimiser: torch.optim.Optimizer) -> list[Tensor]:
    return [e for group in optimiser.param_groups for e in group["params"] if e.requires_grad]
