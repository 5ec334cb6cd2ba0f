"""Reward terms for benchmarks in which one infraction fails a route. See `task.reward_terms`."""

import numpy as np

from paddock.driving.scene import Scene
from paddock.driving.task.state import STEP_S, Light, Outcome

_CRAWLING_MPS = 2.0
_NO_FAULT = Outcome.RUNNING, Outcome.COMPLETED, Outcome.CRASHED, Outcome.CUT_OFF
_IS_FAILURE = ~np.isin(list(Outcome), _NO_FAULT)


def failure(scene: Scene, cost: float) -> np.ndarray:
    """As an episode ends by the driver's fault."""
    return -cost * _IS_FAILURE[scene.episode["outcome"]]


def outside_lanes(scene: Scene, cost: float) -> np.ndarray:
    """For each metre driven there. CaRL's reward only withholds its pay, so corners get cut."""
    return -cost * scene.episode["outside_lanes"] * scene.ego["speed_mps"] * STEP_S


def waiting(scene: Scene, cost: float) -> np.ndarray:
    """For each second at a crawl, unless a light holds it. Otherwise no gap is worth its risk."""
    is_free = scene.episode["in_junction"] | (scene.episode["light_ahead"] == Light.GREEN.value)
    return -cost * STEP_S * is_free * (scene.ego["speed_mps"] < _CRAWLING_MPS)
