"""Reward terms for benchmarks in which one infraction fails a route. See `task.reward_terms`."""

import numpy as np

from paddock.driving.scene import Scene
from paddock.driving.task.state import STEP_S, Outcome

_NO_FAULT = Outcome.RUNNING, Outcome.COMPLETED, Outcome.CRASHED, Outcome.CUT_OFF
_IS_FAILURE = ~np.isin(list(Outcome), _NO_FAULT)


def failure(scene: Scene, cost: float) -> np.ndarray:
    """As an episode ends by the driver's fault."""
    return -cost * _IS_FAILURE[scene.episode["outcome"]]


def outside_lanes(scene: Scene, cost: float) -> np.ndarray:
    """For each metre driven there. CaRL's reward only withholds its pay, so corners get cut."""
    return -cost * scene.episode["outside_lanes"] * scene.ego["speed_mps"] * STEP_S
