"""When to leave the middle of the route's lane, and how far."""

import math
from typing import NamedTuple

import numpy as np

from paddock.driving.maps.town import Surface, Town
from paddock.driving.task.geometry import clip, reach_m, relative_heading
from paddock.driving.task.kernels import Record, routine
from paddock.driving.task.state import EGO, NARROW_M, Kind, Lamp

RAMP_M = 9.0
_CLEARANCE_M, _OFF_CENTRE_M, _CYCLING_MPS = 0.55, 0.6, 5.0
_NOTICE_M, _ONE_OBSTACLE_M, _SIREN_M = 70.0, 25.0, 55.0


class Detour(NamedTuple):
    """It is `right_m` off the route between two distances ahead, which move on at `speed_mps`."""

    right_m: float
    from_m: float
    to_m: float
    speed_mps: float
    is_oncoming: bool
    """It takes the ego's centre into the oncoming lane."""


@routine
def offset_m(detour: Detour, ahead_m: float, after_s: float) -> float:
    ahead_m -= detour.speed_mps * after_s
    outside_m = max(detour.from_m - ahead_m, ahead_m - detour.to_m)
    share = clip(1 - outside_m / RAMP_M, 0.0, 1.0)
    return detour.right_m * share**2 * (3 - 2 * share)


@routine
def is_obstacle(
    town: Town, route: np.ndarray, episode: Record, ego: Record, other: Record, seen: np.ndarray
) -> bool:
    """It is in the way, and unlike a car in a queue it will not move on."""
    ahead_m, right_m, cos, sin = seen[0], seen[1], seen[2], seen[3]
    waypoint = route[int(clip(episode.progress_m + ahead_m, 0, episode.length_m))]
    if (
        abs(right_m) - reach_m(other, sin, cos) > ego.half_width_m + 0.3
        or other.kind == Kind.WALKER
    ):
        return False
    if other.kind == Kind.STATIC:
        return True
    is_street = (
        town.lanes[town.points[waypoint.point].lane].junction < 0
        and not 0 < waypoint.merge_in_m < 22
    )
    is_slow = other.speed_mps < (_CYCLING_MPS if other.half_width_m < NARROW_M else 0.1)
    can_stand = is_street or other.half_width_m < NARROW_M  # A car in a junction is turning.
    return can_stand and is_slow and cos > 0.98 and abs(right_m) > _OFF_CENTRE_M


@routine
def _lane_beside(town: Town, point: int, side: int) -> int:
    """1 for a driving lane of the route's direction, -1 for an oncoming one, else 0."""
    other = town.neighbours[point, 1 if side > 0 else 0]
    if other < 0 or town.points[other].surface != Surface.DRIVING:
        return 0
    return 1 if relative_heading(town.points[point], town.points[other])[0] > 0 else -1


@routine
def plan_detour(
    town: Town, route: np.ndarray, episode: Record, actors: np.ndarray, seen: np.ndarray
) -> Detour:
    """`seen` has each actor in the route's frame."""
    ego, behind_m = actors[EGO], actors[EGO].half_length_m + RAMP_M + 3
    first_m = math.inf
    for index in range(1, len(actors)):
        if -behind_m < seen[index, 0] < _NOTICE_M and is_obstacle(
            town, route, episode, ego, actors[index], seen[index]
        ):
            first_m = min(first_m, seen[index, 0])
    if first_m < _NOTICE_M:
        return _around_obstacles(town, route, episode, actors, seen, first_m)

    point = route[episode.passed_m].point
    right_m, half_width_m = 0.0, town.points[point].half_width_m
    for index in range(1, len(actors)):
        other, (ahead_m, aside_m, cos, _) = actors[index], seen[index]
        has_siren = (
            other.lamps & Lamp.EMERGENCY.value and cos > 0.9 and abs(aside_m) < _OFF_CENTRE_M
        )
        for side in (1, -1):
            if has_siren and -_SIREN_M < ahead_m < 8 and _lane_beside(town, point, side) > 0:
                return Detour(2.0 * side * half_width_m, -_SIREN_M, 1e3, 0.0, False)
        # Oncoming traffic that is over the centre line leaves the rest of the lane.
        intrusion_m = ego.half_width_m + _CLEARANCE_M + other.half_width_m - abs(aside_m)
        if (
            cos < -0.95
            and -8 < ahead_m < _NOTICE_M
            and 0 < intrusion_m < 1.2
            and not episode.in_junction
        ):
            right_m = -math.copysign(min(intrusion_m, half_width_m - 0.7), aside_m)
    return Detour(right_m, -_SIREN_M, 1e3, 0.0, False)


@routine
def _around_obstacles(
    town: Town,
    route: np.ndarray,
    episode: Record,
    actors: np.ndarray,
    seen: np.ndarray,
    first_m: float,
) -> Detour:
    ego, left_m, right_m, from_m, to_m, speed_mps = (
        actors[EGO],
        0.0,
        0.0,
        math.inf,
        -math.inf,
        math.inf,
    )
    for index in range(1, len(actors)):
        other, (ahead_m, aside_m, cos, sin) = actors[index], seen[index]
        if first_m <= ahead_m < first_m + _ONE_OBSTACLE_M and is_obstacle(
            town, route, episode, ego, other, seen[index]
        ):
            across_m = reach_m(other, sin, cos) + ego.half_width_m + _CLEARANCE_M
            along_m = reach_m(other, cos, sin) + ego.half_length_m
            left_m, right_m = min(left_m, aside_m - across_m), max(right_m, aside_m + across_m)
            from_m, to_m = min(from_m, ahead_m - along_m), max(to_m, ahead_m + along_m)
            speed_mps = min(speed_mps, other.speed_mps)
    point = route[int(clip(episode.progress_m + first_m, 0, episode.length_m))].point
    on_left, on_right = _lane_beside(town, point, -1), _lane_beside(town, point, 1)
    goes_right = on_right != 0 and (on_left == 0 or (on_right >= on_left and right_m < -left_m))
    shift_m, lane = (right_m, on_right) if goes_right else (left_m, on_left)
    is_oncoming = lane < 0 and abs(shift_m) > town.points[point].half_width_m - 0.4
    return Detour(shift_m, from_m - 1, to_m, speed_mps, is_oncoming)
