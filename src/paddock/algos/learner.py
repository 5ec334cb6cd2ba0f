"""What PPO and SAC share, and what the training loop needs of them."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from paddock.algos.agent import Agent
from paddock.algos.episodes import EpisodeTally
from paddock.algos.memory import keep_freed_memory
from paddock.algos.replay import Replay
from paddock.algos.settings import AlgoSettings
from paddock.envs.pool import Pool
from paddock.errors import PaddockError
from paddock.seeds import derive_seed, stream
from paddock.training.ranks import Ranks


class Learner(ABC):
    """One rank's learner. An update depends only on the seed, its number and the prior state."""

    replay: Replay | None = None
    """The replay buffer is too large to copy with the rest of the state, so it saves itself."""

    def __init__(self, pool: Pool, settings: AlgoSettings, seed: int, ranks: Ranks) -> None:
        keep_freed_memory()
        self.pool, self.ranks, self._seed = pool, ranks, seed
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(derive_seed(seed, "weights"))  # The same on every rank.
            spaces = pool.single_observation_space, pool.single_action_space
            self.agent = Agent(*spaces, settings.network, settings.name)
        self.samples_per_update = settings.rollout_steps * pool.num_envs * ranks.count
        self.total_updates = math.ceil(settings.total_samples / self.samples_per_update)
        self.updates = 0
        self.episodes = EpisodeTally(pool.num_envs)
        self._parts: dict[str, Any] = {}
        """Optimisers and anything else with a `state_dict` to save, apart from the agent."""
        self._inputs = self.agent.layout.pack(
            pool.reset(seed=derive_seed(seed, "pool", ranks.index))[0]
        )

    @abstractmethod
    def _update(self) -> dict[str, float]:
        """Take `rollout_steps` in every environment, and learn. Returns this rank's losses."""

    def update(self) -> dict[str, float]:
        """Run one update. Returns the episode statistics and losses, averaged over all ranks."""
        reports = self.ranks.gather(self._update())
        self.updates += 1
        return self.episodes.take_means(self.ranks) | mean_of(reports)

    def take_weights(self, path: Path) -> None:
        self.agent.take_weights(path)

    def _stream(self, purpose: str) -> np.random.Generator:
        return stream(self._seed, purpose, self.updates, self.ranks.index)

    def _samples_at(self, step: int) -> int:
        return self.updates * self.samples_per_update + step * self.pool.num_envs * self.ranks.count

    def _require_finite(self, number: Tensor) -> None:
        if not number.isfinite():
            raise PaddockError(
                f"The gradient is not finite in update {self.updates}. Check the observations "
                "and rewards for NaN, or lower algo.learning_rate."
            )

    def state(self) -> dict[str, Any]:
        """A copy of all that later updates depend on. NumPy's arrays go under `arrays`."""
        parts = {name: part.state_dict() for name, part in self._parts.items()}
        episodes = self.episodes.returns.copy(), self.episodes.lengths.copy()
        return {
            **copy.deepcopy({"agent": self.agent.export(), "parts": parts}),
            "updates": self.updates,
            "arrays": [self.pool.snapshot(), self._inputs.copy(), *episodes],
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.agent.restore(state["agent"])
        for name, part in self._parts.items():
            part.load_state_dict(state["parts"][name])
        self.updates = state["updates"]
        snapshot, self._inputs, self.episodes.returns, self.episodes.lengths = state["arrays"]
        self.pool.restore(snapshot)


def mean_of(reports: Sequence[dict[str, Any]]) -> dict[str, float]:
    return {key: sum(float(each[key]) for each in reports) / len(reports) for key in reports[0]}
