"""What a body is paid for, apart from the cost of its controls. Distances are seen from above."""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

CONTROL_STEP_S = 0.02
_PER_METRE, _AT_GOAL, _FOR_ESCAPING = 100.0, 10.0, 100.0


class Places(NamedTuple):
    """The (x, y) of each, by environment. The body starts at (0, 0)."""

    head: np.ndarray
    thing: np.ndarray
    goal: np.ndarray


class Task(ABC):
    """Holds no state, as that could not be saved. It may write to the `memory` that it is given."""

    memory_size = 0
    """Flags for each environment, all false as an episode begins."""

    @abstractmethod
    def reward(self, before: Places, after: Places, memory: np.ndarray) -> np.ndarray:
        """For a step in each environment. It may move `after.goal`."""

    def is_won(self, places: Places) -> np.ndarray:
        """Which ends the episode."""
        return np.zeros(len(places.head), bool)


def _distances(first: np.ndarray, second: np.ndarray | float) -> np.ndarray:
    return np.linalg.norm(first - second, axis=1)


class Speed(Task):
    """Along +x, measured on the slope."""

    def __init__(self, slope_deg: float = 0) -> None:
        self._seconds = CONTROL_STEP_S * math.cos(math.radians(slope_deg))

    def reward(self, before: Places, after: Places, memory: np.ndarray) -> np.ndarray:
        return (after.head[:, 0] - before.head[:, 0]) / self._seconds


class Reach(Task):
    def __init__(self, *, patrols: bool = False) -> None:
        """On patrol, a goal that is reached jumps to the other side of the start."""
        self._patrols = patrols

    def reward(self, before: Places, after: Places, memory: np.ndarray) -> np.ndarray:
        left_m = _distances(after.head, after.goal)
        gained_m, is_there = _distances(before.head, after.goal) - left_m, left_m <= 0.5
        if self._patrols:
            after.goal[is_there] *= -1
        return _PER_METRE * gained_m + _AT_GOAL * is_there


class Push(Task):
    """Go to the thing, then bring it to the goal."""

    memory_size = 1

    def __init__(self, margin_m: float) -> None:
        self._margin_m = margin_m

    def reward(self, before: Places, after: Places, memory: np.ndarray) -> np.ndarray:
        to_thing_m, to_goal_m = (_distances(after.thing, e) for e in (after.head, after.goal))
        had_arrived = memory[:, 0].copy()
        memory[:, 0] |= to_thing_m <= self._margin_m
        approach = _PER_METRE * (_distances(before.thing, before.head) - to_thing_m)
        push = _PER_METRE * (_distances(before.thing, after.goal) - to_goal_m)
        push += _AT_GOAL * (to_goal_m <= self._margin_m)
        return approach + _AT_GOAL * (memory[:, 0] & ~had_arrived) + memory[:, 0] * push


class Explore(Task):
    """1 for each square metre that the head is first over. The start is in the middle of one."""

    def __init__(self, side_m: int) -> None:
        self._reach = side_m // 2
        self.memory_size = (2 * self._reach + 1) ** 2

    def reward(self, before: Places, after: Places, memory: np.ndarray) -> np.ndarray:
        cells = after.head.round().clip(-self._reach, self._reach).astype(int) + self._reach
        own = np.arange(len(cells)), cells @ (2 * self._reach + 1, 1)
        is_new = ~memory[own] & (cells != self._reach).any(axis=1)
        memory[own] = True
        return is_new.astype(float)


class Escape(Task):
    def __init__(self, radius_m: float) -> None:
        self._radius_m = radius_m

    def reward(self, before: Places, after: Places, memory: np.ndarray) -> np.ndarray:
        gained_m = _distances(after.head, 0) - _distances(before.head, 0)
        return gained_m + _FOR_ESCAPING * self.is_won(after)

    def is_won(self, places: Places) -> np.ndarray:
        return _distances(places.head, 0) >= self._radius_m
