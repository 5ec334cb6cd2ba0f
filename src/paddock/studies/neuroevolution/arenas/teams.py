"""A PettingZoo parallel environment as one whose observation and action have a row per agent."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from paddock.envs.actions import require_usable_actions
from paddock.envs.checks import CUT
from paddock.envs.settings import FALLBACK_STEPS, EnvSettings
from paddock.errors import InputError

IS_TEAM = "is_team"
"""In its `metadata`, which shows through wrappers and from another process."""


class Team(gym.Env):
    """Its reward is the sum of the agents'. It ends when all have, and its spaces are of one."""

    def __init__(self, env: Any, settings: EnvSettings) -> None:
        self._env, self._places = env, {name: at for at, name in enumerate(env.possible_agents)}
        self._limit, self.metadata = settings.max_episode_steps, {**env.metadata, IS_TEAM: True}
        kinds = [(env.observation_space(name), env.action_space(name)) for name in self._places]
        self.observation_space, self.action_space = kinds[0]
        if any(each != kinds[0] for each in kinds):
            raise InputError(
                f"The agents of {settings.id} cannot share weights, as their spaces differ. Pad "
                "them in a module:factory of your own."
            )
        require_usable_actions(self.action_space, settings.id)
        if not isinstance(self.observation_space, spaces.Box):
            raise InputError(
                f"A team must see a Box, but {settings.id} has {self.observation_space}."
            )

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        self._steps = 0
        return self._rows_of(self._env.reset(seed=seed)[0]), {}

    def step(self, actions: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        by_name = {name: actions[self._places[name]] for name in self._env.agents}
        observations, rewards, *_ = self._env.step(by_name)
        self._steps += 1
        is_over, is_cut = not self._env.agents, self._steps >= (self._limit or FALLBACK_STEPS)
        info = {CUT: 1.0} if is_cut and not (is_over or self._limit) else {}
        return self._rows_of(observations), float(sum(rewards.values())), is_over, is_cut, info

    def render(self) -> Any:
        return self._env.render()

    def close(self) -> None:
        self._env.close()

    def _rows_of(self, observations: dict[str, np.ndarray]) -> np.ndarray:
        """An agent that is not there sees zeros."""
        rows = np.zeros((len(self._places), *(self.observation_space.shape or ())), np.float32)
        for name, observation in observations.items():
            rows[self._places[name]] = observation
        return rows
