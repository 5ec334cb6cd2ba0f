"""CaRL's reward (Jaeger et al. 2025): route completion, scaled down by soft penalties."""

import math

import numpy as np

from paddock.driving.task.geometry import boxes_overlap, is_within
from paddock.driving.task.kernels import Record, routine
from paddock.driving.task.referee import COLLISIONS
from paddock.driving.task.state import (
    COMFORT_BOUNDS,
    COMFORT_WINDOW,
    EGO,
    STANDING_MPS,
    STEP_S,
    Event,
)

PENALTY_STEPS = 500
"""How long a near miss or a broken comfort bound keeps lowering the reward."""

TERMS = ("progress", "lanes", "centre", "speed", "near_miss", "comfort", "infraction")
"""They add up to the reward. A factor's term is what it takes from what those before it left."""

_MAX_REWARDED_M_PER_STEP = 2
_SPEEDING_TO_ZERO_MPS = 2.23
_FORECASTS_S = (0.1, 0.3, 0.5, 0.7, 0.9)
_COMFORT_FROM_STEP = 8
_PUNISHED = COLLISIONS | Event.RAN_RED_LIGHT


def _savitzky_golay() -> np.ndarray:
    """By samples held: weights for the newest value and slope of a least-squares parabola."""
    weights = np.zeros((COMFORT_WINDOW + 1, 2, COMFORT_WINDOW))
    for held in range(_COMFORT_FROM_STEP, COMFORT_WINDOW + 1):
        times_s = np.arange(1 - held, 1) * STEP_S
        weights[held, :, -held:] = np.linalg.pinv(np.vander(times_s, 3, increasing=True))[:2]
    return weights


_SMOOTHING = _savitzky_golay()


@routine
def reward(episode: Record, actors: np.ndarray) -> float:
    """For the step that was just judged."""
    ego = actors[EGO]
    before = _completion(episode)
    episode.rewarded_m = min(episode.passed_m, episode.rewarded_m + _MAX_REWARDED_M_PER_STEP)
    episode.near_miss_steps_left = (
        PENALTY_STEPS if _is_near_miss(actors) else max(episode.near_miss_steps_left - 1, 0)
    )
    speeding_mps = max(ego.speed_mps - episode.speed_limit_mps, 0.0)
    factors = (
        0.0 if episode.outside_lanes else 1.0,
        1 - episode.off_centre,
        max(1 - speeding_mps / _SPEEDING_TO_ZERO_MPS, 0.0),
        0.5 if episode.near_miss_steps_left else 1.0,
        1 - 0.5 * _broken_comfort_bounds(episode, ego) / COMFORT_BOUNDS,
    )
    left, sums = _completion(episode) - before, episode.reward_sums
    sums[0] += left
    for index, factor in enumerate(factors):
        sums[1 + index] -= left * (1 - factor)
        left *= factor
    punishment = 1.0 if episode.events & _PUNISHED else 0.0
    sums[1 + len(factors)] -= punishment
    return left - punishment


@routine
def _completion(episode: Record) -> float:
    """In percent, to two decimals."""
    return math.floor(10_000 * episode.rewarded_m / episode.length_m + 0.5) / 100


@routine
def _is_near_miss(actors: np.ndarray) -> bool:
    ego = actors[EGO]
    if ego.speed_mps < STANDING_MPS:
        return False
    for other in actors[EGO + 1 :]:
        range_m = 6 + (ego.speed_mps + other.speed_mps) * _FORECASTS_S[-1]
        if is_within(ego, other, range_m):
            for after_s in _FORECASTS_S:
                if boxes_overlap(ego, other, after_s):
                    return True
    return False


@routine
def smoothed(episode: Record, row: int, newest: float) -> tuple[float, float]:
    """Append to one row of the motion history. Returns its smoothed value and rate of change."""
    history, weights = episode.motion_history[row], _SMOOTHING[min(episode.steps, COMFORT_WINDOW)]
    value = slope = 0.0
    for index in range(COMFORT_WINDOW):
        history[index] = history[index + 1] if index < COMFORT_WINDOW - 1 else newest
        value += weights[0, index] * history[index]
        slope += weights[1, index] * history[index]
    return value, slope


@routine
def _broken_comfort_bounds(episode: Record, ego: Record) -> int:
    forward, forward_jerk = smoothed(episode, 0, episode.acceleration_mps2)
    sideways, sideways_jerk = smoothed(episode, 1, ego.speed_mps * episode.yaw_rate_rps)
    yaw_rate, yaw_acceleration = smoothed(episode, 2, episode.yaw_rate_rps)
    broken_now = (
        not -20 <= forward <= 10,
        abs(sideways) > 9,
        forward_jerk**2 + sideways_jerk**2 > 30**2,
        abs(forward_jerk) > 30,
        abs(yaw_rate) > 1,
        abs(yaw_acceleration) > 3,
    )
    steps_left, broken = episode.discomfort_steps_left, 0
    for bound in range(COMFORT_BOUNDS):
        steps_left[bound] = PENALTY_STEPS if broken_now[bound] else max(steps_left[bound] - 1, 0)
        broken += steps_left[bound] > 0
    return broken
