"""Try out a way ahead against the others' forecasts."""

import math
from typing import NamedTuple, Self

import numpy as np

from paddock.driving.task import mkz, vehicle
from paddock.driving.task.expert.detours import Detour, offset_m
from paddock.driving.task.expert.forecast import FORECAST_STEP_S, FORECAST_STEPS
from paddock.driving.task.geometry import clip, footprints_overlap
from paddock.driving.task.kernels import Record, routine
from paddock.driving.task.state import ACTOR, EGO, Kind, Lamp, Rules

NEVER = 10**6
_RANGE_M = 200
_BRAKING_MPS2 = 6.0
# The share of a difference in speed that the pedal's controller makes up in one step.
_RESPONSE = 0.58
_IN_LANE_M, _ALONG_COS, _TAILGATING_M = 1.5, 0.8, 12.0


class Sight(NamedTuple):
    """What the expert sees of one world. The ego is the first actor."""

    actors: np.ndarray
    seen: np.ndarray
    """Each actor in the route's frame."""
    poses: np.ndarray
    """Each actor's forecast."""
    speeds_mps: np.ndarray
    """For each metre ahead: the speed that suits the road, and the most that the tyres allow."""

    @classmethod
    def for_slots(cls, count: int) -> Self:
        poses, speeds_mps = np.zeros((count, FORECAST_STEPS), ACTOR), np.zeros((_RANGE_M, 2))
        return cls(np.zeros(count, ACTOR), np.zeros((count, 4)), poses, speeds_mps)


class Attempt(NamedTuple):
    detour: Detour
    pace: float
    """Up to 1, a share of the speed that suits the road. At 2 it is the most that is possible."""
    most_mps: float
    """For the first second. What the ego follows, or waits for, will have changed by then."""
    horizon_s: float


@routine
def speed_at(sight: Sight, pace: float, ahead_m: float) -> float:
    usual_mps, most_mps = sight.speeds_mps[min(int(ahead_m), _RANGE_M - 1)]
    return pace * usual_mps if pace <= 1 else usual_mps + (pace - 1) * (most_mps - usual_mps)


@routine
def remaining(ego: Record, ahead_m: float) -> float:
    """The share of the ego's offset from its way that is left after this distance."""
    return clip(1 - ahead_m / (1.5 + 1.5 * ego.speed_mps), 0.0, 1.0) ** 2


@routine
def first_contact(
    rules: Rules,
    route: np.ndarray,
    episode: Record,
    sight: Sight,
    attempt: Attempt,
    only_beside: bool,
) -> int:
    """The step at which the ego would touch someone. `only_beside` asks of the detour's lane."""
    ego, own, detour = sight.actors[EGO], sight.poses[EGO, 0], attempt.detour
    speed_mps, ahead_m, before_m = ego.speed_mps, 0.0, episode.offset_m
    astray_m = episode.offset_m - offset_m(detour, 0.0, 0.0)
    for step in range(int(attempt.horizon_s / FORECAST_STEP_S)):
        target_mps = speed_at(sight, attempt.pace, ahead_m + 0.4 * speed_mps)
        if step * FORECAST_STEP_S < 1:
            target_mps = min(target_mps, attempt.most_mps)
        gain_mps = _gain_mps(rules, speed_mps, target_mps)
        if attempt.pace == 0:  # To stop, it brakes fully to the end.
            full_mps2 = -mkz.acceleration_mps2(speed_mps, -1.0) if rules.is_mkz else _BRAKING_MPS2
            gain_mps = -min(speed_mps, full_mps2 * FORECAST_STEP_S)
        moved_m = (speed_mps + gain_mps / 2) * FORECAST_STEP_S
        speed_mps, ahead_m = speed_mps + gain_mps, ahead_m + moved_m
        at_m = episode.progress_m + ahead_m
        if at_m >= episode.length_m:
            break
        right_m = offset_m(detour, ahead_m, (step + 1) * FORECAST_STEP_S) + astray_m * remaining(
            ego, ahead_m
        )
        sin, before_m = clip((right_m - before_m) / max(moved_m, 0.01), -0.5, 0.5), right_m
        _place(own, route[int(at_m)], at_m % 1, right_m, sin)
        for index in range(1, len(sight.actors)):
            pose = sight.poses[index, step]
            dx, dy = pose.x - own.x, pose.y - own.y
            if (
                dx**2 + dy**2 < 150
                and _matters(episode, sight, index, only_beside)
                and footprints_overlap(own, ego, pose, dx, dy)
            ):
                return step
    return NEVER


@routine
def _gain_mps(rules: Rules, speed_mps: float, target_mps: float) -> float:
    full_mps2 = (
        mkz.acceleration_mps2(speed_mps, 1.0)
        if rules.is_mkz
        else vehicle.full_throttle_mps2(speed_mps)
    )
    return clip(
        _RESPONSE * (target_mps - speed_mps),
        -_BRAKING_MPS2 * FORECAST_STEP_S,
        0.95 * full_mps2 * FORECAST_STEP_S,
    )


@routine
def _place(pose: Record, waypoint: Record, ahead_m: float, right_m: float, sin: float) -> None:
    cos = math.sqrt(1 - sin**2)
    pose.x = waypoint.x + ahead_m * waypoint.cos - right_m * waypoint.sin
    pose.y = waypoint.y + ahead_m * waypoint.sin + right_m * waypoint.cos
    pose.cos = waypoint.cos * cos - waypoint.sin * sin
    pose.sin, pose.z = waypoint.sin * cos + waypoint.cos * sin, waypoint.z


@routine
def _matters(episode: Record, sight: Sight, index: int, only_beside: bool) -> bool:
    """One who follows the ego is left to mind it, unless it is close and does not brake."""
    other, (ahead_m, right_m, cos, _) = sight.actors[index], sight.seen[index]
    if other.kind == Kind.ABSENT:
        return False
    if other.speed_mps < 0.1:
        return other.kind != Kind.STATIC and not (only_beside and ahead_m > 8)
    if cos > _ALONG_COS and ahead_m < 0:
        if other.lamps & Lamp.EMERGENCY.value:
            return False
        if abs(right_m - episode.offset_m) < _IN_LANE_M:
            is_braking = other.lamps & Lamp.BRAKE.value
            return ahead_m > -_TAILGATING_M and not (is_braking or only_beside)
    return not (only_beside and cos > _ALONG_COS and (ahead_m > 8 or abs(right_m) < _IN_LANE_M))
