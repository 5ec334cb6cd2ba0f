"""Two rule-based drivers: an expert, and a blind lane follower that shows what needs no eyes.

The expert sees the map and the actors' poses and speeds. It does not see their intentions.
"""

import math

import numpy as np

from paddock.driving.maps.town import Command, Signal, Town
from paddock.driving.routes.course import Course
from paddock.driving.task import mkz, vehicle
from paddock.driving.task.geometry import (
    clip,
    crossings,
    footprints_overlap,
    in_frame,
    is_within,
    look_around,
    reach_m,
    relative_heading,
)
from paddock.driving.task.kernels import Record, kernel, routine
from paddock.driving.task.observation import sight
from paddock.driving.task.progress import route_of, signal_at
from paddock.driving.task.state import EGO, SIGHT_M, STANDING_MPS, STEP_S, Kind, Light, Rules

_BRAKING_MPS2 = 3.5
_HARD_BRAKING_MPS2 = 6.0
_REACTION_S = 0.4
_SPEED_GAIN_PER_S = 3.0
_STANDING_GAP_M = 2.0
_GIVE_WAY_S = 2.5
_PATIENCE_S = 3.0


@routine
def blind(
    town: Town, course: Course, rules: Rules, episode: Record, ego: Record
) -> tuple[float, float]:
    """Steer and pedal to follow the route at the pace of its limits and curves."""
    route = route_of(course, episode)
    return _steer(rules, route, episode, ego), pedal_for(
        rules, ego, road_speed(town, route, episode, ego)
    )


@routine
def expert(
    town: Town, course: Course, rules: Rules, episode: Record, actors: np.ndarray, light: int
) -> tuple[float, float]:
    ego, route = actors[EGO], route_of(course, episode)
    target_mps = min(_safe_speeds(town, course, rules, episode, actors, light))
    return _steer(rules, route, episode, ego), pedal_for(rules, ego, target_mps)


@kernel
def advise(
    town: Town,
    course: Course,
    rules: Rules,
    episode: Record,
    actors: np.ndarray,
    near: np.ndarray,
    in_sight: np.ndarray,
    light: int,
    top_mps: float,
) -> tuple[float, float, float, float, float]:
    """The expert's steer and pedal under a top speed, for any simulator's records.

    Then the shares of its free speed that it allows itself for signals, vehicles and walkers.
    `near` and `in_sight` are scratch space.
    """
    seen = in_sight[: look_around(actors, near, in_sight)]
    road, signals, vehicles, walkers = _safe_speeds(town, course, rules, episode, seen, light)
    ego, free = seen[EGO], min(road, top_mps)
    signals, vehicles, walkers = min(signals, free), min(vehicles, free), min(walkers, free)
    steer = _steer(rules, route_of(course, episode), episode, ego)
    pedal = pedal_for(rules, ego, min(signals, vehicles, walkers))
    return steer, pedal, signals / free, vehicles / free, walkers / free


@routine
def _safe_speeds(
    town: Town, course: Course, rules: Rules, episode: Record, actors: np.ndarray, light: int
) -> tuple[float, float, float, float]:
    """For the road, signals, vehicles and walkers."""
    ego, route = actors[EGO], route_of(course, episode)
    vehicles_mps, walkers_mps = _junction_speed(town, course, rules, episode, actors), math.inf
    for other in actors[EGO + 1 :]:
        speed_mps = _speed_for_actor(route, episode, ego, other)
        if other.kind == Kind.WALKER:
            walkers_mps = min(walkers_mps, speed_mps)
        else:
            vehicles_mps = min(vehicles_mps, speed_mps)
    signals_mps = stop_line_speed(town, course, rules, episode, ego, light)
    return road_speed(town, route, episode, ego), signals_mps, vehicles_mps, walkers_mps


@routine
def look_ahead_m(episode: Record, ego: Record) -> int:
    """The waypoint to steer for."""
    return min(int(episode.progress_m + 3 + 0.35 * ego.speed_mps), episode.length_m)


@routine
def _steer(rules: Rules, route: np.ndarray, episode: Record, ego: Record) -> float:
    target = route[look_ahead_m(episode, ego)]
    return steer_towards(rules, ego, target.x, target.y)


@routine
def steer_towards(rules: Rules, ego: Record, x: float, y: float) -> float:
    """Pure pursuit."""
    ahead_m, right_m = in_frame(ego, x, y)
    ahead_m += vehicle.WHEELBASE_M / 2  # The rear axle is what moves along an arc.
    curvature = 2 * right_m / max(ahead_m**2 + right_m**2, 1.0)
    if rules.is_mkz:
        return mkz.steer_for(curvature)
    angle_rad = math.atan(curvature * vehicle.WHEELBASE_M)
    return clip(angle_rad / vehicle.full_steer_rad(ego.speed_mps), -1.0, 1.0)


@routine
def pedal_for(rules: Rules, ego: Record, target_mps: float) -> float:
    wanted_mps2 = _SPEED_GAIN_PER_S * (target_mps - ego.speed_mps)
    if target_mps < 0.3:
        wanted_mps2 -= 2
    if rules.is_mkz:
        return mkz.pedal_for(ego.speed_mps, wanted_mps2)
    wanted_mps2 += vehicle.drag_mps2(ego.speed_mps)
    full_mps2 = (
        vehicle.full_throttle_mps2(ego.speed_mps) if wanted_mps2 > 0 else vehicle.FULL_BRAKE_MPS2
    )
    return clip(wanted_mps2 / full_mps2, -1.0, 1.0)


@routine
def approach_speed(ego: Record, room_m: float, final_mps: float) -> float:
    """The speed from which braking reaches `final_mps` within `room_m`."""
    braking_m = room_m - _REACTION_S * ego.speed_mps
    return math.sqrt(max(final_mps**2 + 2 * _BRAKING_MPS2 * braking_m, 0.0))


@routine
def _can_stop(actor: Record, room_m: float) -> bool:
    return actor.speed_mps**2 / (2 * _HARD_BRAKING_MPS2) + 0.2 * actor.speed_mps < room_m


@routine
def road_speed(town: Town, route: np.ndarray, episode: Record, ego: Record) -> float:
    speed_mps = math.inf
    for ahead_m in range(
        0, min(int(10 + 5 * ego.speed_mps), episode.length_m - episode.passed_m), 2
    ):
        pace_mps = town.points[route[episode.passed_m + ahead_m].point].pace_mps
        speed_mps = min(speed_mps, max(approach_speed(ego, ahead_m, pace_mps), pace_mps))
    return speed_mps


@routine
def stop_line_speed(
    town: Town, course: Course, rules: Rules, episode: Record, ego: Record, light: int
) -> float:
    line = course.stop_lines[episode.next_stop_line]
    signal = signal_at(town, rules, line.lane)
    room_m = line.at_m - episode.progress_m - ego.half_length_m
    if signal == Signal.LIGHT:
        must_stop = light == Light.RED or (light == Light.YELLOW and _can_stop(ego, room_m + 1.5))
    else:
        must_stop = signal == Signal.STOP and not episode.stop_served
    return approach_speed(ego, room_m - 0.8, 0.0) if must_stop else math.inf


@routine
def _junction_speed(
    town: Town, course: Course, rules: Rules, episode: Record, actors: np.ndarray
) -> float:
    """Wait at a junction's edge for vehicles whose way crosses ours."""
    ego, entry = actors[EGO], course.entries[episode.next_entry]
    room_m = entry.at_m - episode.progress_m - ego.half_length_m
    if room_m > SIGHT_M or not _can_stop(ego, room_m + ego.half_length_m):
        return math.inf
    gives_way = signal_at(town, rules, entry.lane) >= Signal.STOP
    for conflict in crossings(town, town.lanes[entry.lane]):
        has_priority = gives_way and signal_at(town, rules, conflict.lane) == Signal.NONE
        for other in actors[EGO + 1 :]:
            if other.kind != Kind.VEHICLE or _is_standoff(episode, other):
                continue
            if _is_using(town, conflict, other, has_priority):
                return approach_speed(ego, room_m - 0.8, 0.0)
    return math.inf


@routine
def _is_standoff(episode: Record, other: Record) -> bool:
    """The other stands, and may be waiting for us while we wait for it."""
    return other.speed_mps < STANDING_MPS and episode.standing_steps * STEP_S > _PATIENCE_S


@routine
def _blocks_route(route: np.ndarray, episode: Record, ego: Record, other: Record) -> bool:
    """Whether the ego's box would touch the other's somewhere along the next few metres."""
    for waypoint in route[episode.passed_m + 1 : episode.passed_m + 12]:
        dx, dy = other.x - waypoint.x, other.y - waypoint.y
        if footprints_overlap(waypoint, ego, other, dx, dy):
            return True
    return False


@routine
def _is_using(town: Town, conflict: Record, other: Record, has_priority: bool) -> bool:
    """Whether a vehicle is on a conflicting lane, or is about to be."""
    lane = town.lanes[conflict.lane]
    start = town.points[lane.first_point]
    if not is_within(other, start, max(conflict.clear_m + 5, 5 * other.speed_mps)):
        return False
    ahead_m, right_m = in_frame(start, other.x, other.y)
    if (
        ahead_m < 0
        and abs(right_m) < 1.5 - 0.1 * ahead_m
        and relative_heading(start, other)[0] > 0.8
    ):
        room_m = -ahead_m - other.half_length_m
        notice_s = _GIVE_WAY_S if has_priority else 0.5
        return room_m < other.speed_mps * (notice_s + other.speed_mps / (2 * _HARD_BRAKING_MPS2))
    last = lane.first_point + int((conflict.clear_m + other.half_length_m) / lane.spacing_m)
    for point in town.points[lane.first_point : min(last, lane.last_point) + 1]:
        if is_within(other, point, 0.7) and relative_heading(point, other)[0] > 0.97:
            return True
    return False


@routine
def _speed_for_actor(route: np.ndarray, episode: Record, ego: Record, other: Record) -> float:
    ahead_m, right_m, cos, sin = sight(route, episode, other)
    if ahead_m <= 0:
        return math.inf
    is_walker = other.kind == Kind.WALKER
    # Where across the route it is, now or soon. Vehicles turn, so their forecast is short.
    drift_m = other.speed_mps * sin * (3.0 if is_walker else 0.6)
    nearest_m = abs(clip(0.0, min(right_m, right_m + drift_m), max(right_m, right_m + drift_m)))
    clearance_m = 0.7 if is_walker else 0.45
    in_the_way = nearest_m < ego.half_width_m + reach_m(other, sin, cos) + clearance_m

    merge_in_m = route[episode.passed_m].merge_in_m
    if merge_in_m and cos > 0.8 and ahead_m < merge_in_m:
        command = route[episode.passed_m + merge_in_m - 1].command
        in_the_way |= 0 < (right_m if command == Command.CHANGE_RIGHT else -right_m) < 5
    if in_the_way and not is_walker and other.speed_mps < STANDING_MPS and ahead_m < 8:
        in_the_way = _blocks_route(route, episode, ego, other)  # It may be waiting for us.
    if not in_the_way:
        return math.inf
    gap_m = ahead_m - ego.half_length_m - reach_m(other, cos, sin) - _STANDING_GAP_M
    along_mps = 0.0 if is_walker else max(other.speed_mps * cos, 0.0)
    return approach_speed(ego, gap_m - 0.4 * along_mps, along_mps)
