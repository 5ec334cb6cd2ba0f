"""Environments that step all their episodes in one call.

A vector environment qualifies if it `takes_seed_lists`, for most share one generator among their
episodes, which would then depend on each other. If it has `keep_only`, ended episodes are dropped.
"""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.classic_control.cartpole import CartPoleVectorEnv
from gymnasium.envs.registration import EnvSpec, load_env_creator
from gymnasium.vector import AutoresetMode

from paddock.envs.checks import CUT
from paddock.envs.generators import GlobalGenerators
from paddock.envs.settings import FALLBACK_STEPS, EnvSettings
from paddock.studies.neuroevolution.policies.design import Design


class _Unchecked(gym.Space):
    """Checking actions that can only be valid would take a quarter of a step."""

    def contains(self, x: Any) -> bool:
        return True


class _CartPoles(CartPoleVectorEnv):
    """Gymnasium's own, with each pole set where the single environment's seed would set it."""

    takes_seed_lists = True

    def __init__(self, num_envs: int, autoreset_mode: AutoresetMode, **options: Any) -> None:
        super().__init__(num_envs, np.iinfo(np.int32).max, **options)
        self.action_space = _Unchecked()

    def reset(self, *, seed: Any = None, options: Any = None) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=0)
        starts = {s: np.random.default_rng(s).uniform(self.low, self.high, 4) for s in set(seed)}
        rows: Any = np.array([starts[each] for each in seed])
        self.state = rows.T
        return rows.astype(np.float32), {}

    def keep_only(self, kept: np.ndarray) -> None:
        state: Any = self.state
        self.state, self.steps, self.prev_done = (
            state[:, kept],
            self.steps[kept],
            self.prev_done[kept],
        )
        self.num_envs = len(self.steps)


def batched_spec(settings: EnvSettings) -> EnvSpec | None:
    """Call it once the environment has been made, and so registered."""
    spec = gym.registry.get(settings.id.rpartition(":")[2])
    is_plain = spec and spec.vector_entry_point and not spec.additional_wrappers
    is_plain = is_plain and not (settings.own_process or settings.observe)
    if spec and is_plain and not {"max_episode_steps", "render_mode"} & set(settings.arguments):
        return spec if getattr(_maker_of(spec), "takes_seed_lists", False) else None
    return None


def _maker_of(spec: EnvSpec) -> Any:
    named: Any = spec.vector_entry_point
    maker = load_env_creator(named) if isinstance(named, str) else named
    return _CartPoles if maker is CartPoleVectorEnv else maker


class Batched:
    def __init__(
        self, spec: EnvSpec, settings: EnvSettings, design: Design, seeds: Sequence[int]
    ) -> None:
        options = {**spec.kwargs, **settings.arguments, "autoreset_mode": AutoresetMode.DISABLED}
        self._limit = settings.max_episode_steps or spec.max_episode_steps
        self._steps_left = self._limit or FALLBACK_STEPS
        # Until it is closed, nothing else in this process draws from them.
        GlobalGenerators(seeds[0]).install()
        self._envs, self._design = _maker_of(spec)(num_envs=len(seeds), **options), design
        self.inputs = design.flatten(self._envs.reset(seed=list(seeds))[0])
        self.infos: list[dict[str, float]] = [{}] * len(seeds)
        self._rows = np.arange(len(seeds))
        """The episodes that the environment still has."""
        self._rewards, self._ended = np.zeros(len(seeds)), np.zeros(len(seeds), bool)

    def step(self, actions: np.ndarray, live: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if 2 * np.count_nonzero(live) < len(self._rows) and hasattr(self._envs, "keep_only"):
            self._envs.keep_only(kept := live[self._rows])
            self._rows = self._rows[kept]
        rows, self._steps_left = self._rows, self._steps_left - 1
        observations, self._rewards[rows], terminated, truncated, _ = self._envs.step(actions[rows])
        self.inputs[rows] = self._design.flatten(observations)
        self._ended[rows] = terminated | truncated
        if not self._steps_left:
            for index in [] if self._limit else np.flatnonzero(live & ~self._ended):
                self.infos[index] = {CUT: 1.0}
            self._ended[:] = True
        return self._rewards, self._ended

    def close(self) -> None:
        self._envs.close()
