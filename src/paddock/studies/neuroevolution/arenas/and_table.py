"""pyNeat's smallest task: the truth table of AND."""

import itertools
from typing import Any

import gymnasium as gym
import numpy as np

_ROWS = np.array(list(itertools.product((0, 1), repeat=2)), np.float32)


class AndTable(gym.Env):
    """An episode shows the four rows. The reward is minus the answer's absolute error."""

    def __init__(self) -> None:
        self.observation_space = gym.spaces.Box(0, 1, (2,))
        self.action_space = gym.spaces.Box(-1, 1, (1,))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        # In any order, or a recurrent network could count instead of looking.
        self._rows = list(self.np_random.permutation(_ROWS))
        return self._rows[-1], {}

    def step(self, action: np.ndarray) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        row = self._rows.pop()
        error = abs(float(action[0]) - float(row.all()))
        return (self._rows or [row])[-1], -error, not self._rows, False, {}
