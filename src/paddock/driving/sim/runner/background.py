"""The leaderboard's background traffic: cars only, and only on the ego's road and next junction.

This decides where they are and how fast they may go. They drive as the ambient traffic does.
"""

import math
from typing import NamedTuple

import numpy as np

from paddock.driving.maps.town import Signal, Surface, Town
from paddock.driving.routes.course import Course
from paddock.driving.sim.random import uniform
from paddock.driving.sim.runner.scripted import WorldState
from paddock.driving.sim.traffic import place_vehicle
from paddock.driving.task.geometry import clip, in_frame, is_within, relative_heading
from paddock.driving.task.kernels import Record, routine
from paddock.driving.task.observation import sight_within
from paddock.driving.task.progress import route_of
from paddock.driving.task.state import EGO, Kind

APART_M, ONCOMING_APART_M, ALONG_COS, IN_LANE_M = 15.0, 40.0, 0.7, 1.5
MOST_LANES = 24
_PER_LANE, _MOST_AHEAD, _PER_SOURCE, _ACTIVE_CHANCE = 4, 2, 6, 0.8
_TRAILING_M, _ONCOMING_M, _RANGE_M, _ROAD_M, _JUNCTION_M = 30, 80, 140, 30.0, 75.0
_TOP_MPS, _EXTRA_GAP_M = 90 / 3.6, 8.0


class Traffic(NamedTuple):
    cars: np.ndarray
    seen: np.ndarray
    """For each car, its metres ahead on the route and to the right, and its heading's cosine."""
    abreast: np.ndarray
    """Scratch space for points."""


@routine
def locate_cars(course: Course, sim: WorldState, traffic: Traffic) -> None:
    route = route_of(course, sim.episode)
    for car, seen in enumerate(traffic.seen):
        if sim.actors[1 + car].kind != Kind.ABSENT:
            where = sight_within(route, sim.episode, sim.actors[1 + car], _ONCOMING_M, _RANGE_M)
            seen[0], seen[1], seen[2] = where[:3]


@routine
def is_free(sim: WorldState, spot: Record, within_m: float) -> bool:
    """No actor is this near in its lane."""
    for other in sim.actors[: sim.first + sim.world.scripted_used]:
        if other.kind != Kind.ABSENT and is_within(spot, other, within_m):
            ahead_m, right_m = in_frame(spot, other.x, other.y)
            if abs(right_m) < 2.2 + 0.04 * abs(ahead_m):
                return False
    return True


@routine
def is_street(town: Town, point: int) -> bool:
    return (
        town.lanes[town.points[point].lane].junction < 0 and town.points[point].half_width_m > 1.2
    )


@routine
def _spawn(
    town: Town, sim: WorldState, traffic: Traffic, point: int, apart_m: float, speed_mps: float
) -> None:
    spot = town.points[point]
    if not (is_street(town, point) and is_free(sim, spot, apart_m - 1)):
        return
    for car, driver in enumerate(traffic.cars):
        actor = sim.actors[1 + car]
        if actor.kind == Kind.ABSENT:
            place_vehicle(town, sim.world, actor, driver, point)
            # It must be able to stop for whatever is just beyond the free stretch.
            actor.speed_mps = min(speed_mps, spot.pace_mps, 12.0 + (apart_m > APART_M))
            driver.pace, driver.extra_gap_m = 1.0, _EXTRA_GAP_M
            traffic.seen[car, :] = 0.0
            return


@routine
def _list_abreast(town: Town, point: int, found: np.ndarray) -> int:
    """The driving lanes across the whole road. Returns how many."""
    found[0], count = point, 1
    for side in (0, 1):
        other = point
        for _ in range(MOST_LANES // 2 - 1):
            is_alike = relative_heading(town.points[point], town.points[other])[0] > 0
            other = town.neighbours[other, side if is_alike else 1 - side]
            if other < 0:
                break
            if town.points[other].surface == Surface.DRIVING:
                found[count], count = other, count + 1
    return count


@routine
def keep_background(
    town: Town,
    course: Course,
    sim: WorldState,
    traffic: Traffic,
    starts: bool,
    follower_gap_m: float,
    oncoming_gap_m: float,
) -> None:
    episode, route = sim.episode, route_of(course, sim.episode)
    has_new_junction = _follow_junctions(town, course, sim)
    _remove_and_pace(town, course, sim, traffic)
    if starts or has_new_junction:
        # At a junction, the leaders wait on the far side.
        from_m = episode.passed_m if starts else _exit_m(town, course, sim) + int(APART_M)
        for place in (1, 2):
            at_m = from_m + place * int(APART_M)
            if at_m <= episode.length_m:
                _fill_road(town, sim, traffic, route[at_m].point, math.inf, APART_M, 0.0)
    for behind_m in range(int(APART_M) if starts else _TRAILING_M, _TRAILING_M + 1, int(APART_M)):
        source = _trailing_point(town, route, episode.passed_m, behind_m)
        if source >= 0:
            _fill_road(
                town, sim, traffic, source, -behind_m, follower_gap_m, sim.actors[EGO].speed_mps
            )
    if sim.world.has_junction:
        _fill_junction(town, course, sim, traffic)
    else:
        _fill_oncoming(town, course, sim, traffic, oncoming_gap_m)


@routine
def _follow_junctions(town: Town, course: Course, sim: WorldState) -> bool:
    """Returns whether one has just come near. One that nothing crosses counts as road."""
    world, episode = sim.world, sim.episode
    if world.has_junction:
        is_past = episode.progress_m > course.entries[world.entry].at_m + 2
        world.has_junction = not (
            is_past and is_street(town, route_of(course, episode)[episode.passed_m].point)
        )
        return False
    entry = course.entries[episode.next_entry]
    if entry.at_m - episode.progress_m > 30 + 1.5 * sim.actors[EGO].speed_mps:
        return False
    if town.lanes[entry.lane].conflict_count == 0 and town.lanes[entry.lane].signal == Signal.NONE:
        return False
    world.has_junction, world.entry, world.active_sources = True, episode.next_entry, 0
    for bit in range(MOST_LANES):
        world.active_sources |= (uniform(world, 0.0, 1.0) < _ACTIVE_CHANCE) << bit
    return True


@routine
def _remove_and_pace(town: Town, course: Course, sim: WorldState, traffic: Traffic) -> None:
    """Leaders wait for the ego, and followers catch up with it."""
    world, episode, ego = sim.world, sim.episode, sim.actors[EGO]
    entry = course.entries[world.entry]
    exit_m = _exit_m(town, course, sim) - episode.progress_m if world.has_junction else 0.0
    for car, driver in enumerate(traffic.cars):
        actor = sim.actors[1 + car]
        if actor.kind == Kind.ABSENT:
            continue
        ahead_m, right_m, cos = traffic.seen[car, 0], traffic.seen[car, 1], traffic.seen[car, 2]
        in_junction = town.lanes[driver.path[0]].junction >= 0
        is_on_road = (
            abs(cos) > ALONG_COS
            and abs(right_m) < _ROAD_M
            and -_ONCOMING_M < ahead_m < 2 * _RANGE_M
        )
        at_junction = world.has_junction and is_within(
            actor, town.points[town.lanes[entry.lane].first_point], _JUNCTION_M
        )
        driver.pace = 1.0
        if not (is_on_road or at_junction or (in_junction and 0 < ahead_m < _RANGE_M)):
            actor.kind = Kind.ABSENT.value
        elif is_on_road and cos > 0 and ahead_m < 0:
            driver.pace = 1 + min(-ahead_m / APART_M, 1.0)
            driver.cap_mps = min(driver.pace * episode.speed_limit_mps, _TOP_MPS)
        elif is_on_road and cos > 0 and not in_junction:
            full_m, queue_from_m = 30 + 1.7 * ego.speed_mps, 0.0
            if world.has_junction and episode.progress_m + ahead_m > entry.at_m:
                full_m, queue_from_m = max(1.5 * full_m, exit_m + 2 * APART_M), exit_m
            share = clip((full_m - ahead_m) / APART_M + 1, 0.0, 1.0)
            driver.cap_mps = share * min(episode.speed_limit_mps, _TOP_MPS)
            # Or the queue behind it would keep the ego from ever coming nearer.
            if (
                share < 1
                and _count_in_lane(sim, traffic, right_m, queue_from_m, ahead_m) >= _MOST_AHEAD
            ):
                actor.kind = Kind.ABSENT.value


@routine
def _exit_m(town: Town, course: Course, sim: WorldState) -> int:
    """Where the route leaves the junction that is being filled."""
    route, at_m = route_of(course, sim.episode), int(course.entries[sim.world.entry].at_m) + 2
    while at_m < sim.episode.length_m and not is_street(town, route[at_m].point):
        at_m += 1
    return at_m if at_m < sim.episode.length_m else at_m + _TRAILING_M  # It may end inside.


@routine
def _count_in_lane(
    sim: WorldState, traffic: Traffic, right_m: float, from_m: float, to_m: float
) -> int:
    """The cars that go the ego's way, this far to its route's right and between these distances."""
    count = 0
    for car, seen in enumerate(traffic.seen):
        is_in_lane = seen[2] > ALONG_COS and abs(seen[1] - right_m) < IN_LANE_M
        count += is_in_lane and from_m < seen[0] < to_m and sim.actors[1 + car].kind != Kind.ABSENT
    return count


@routine
def _trailing_point(town: Town, route: np.ndarray, at_m: int, behind_m: int) -> int:
    """No farther back than the last junction. It is -1 if that leaves too little room."""
    for back_m in range(1, behind_m + 1):
        if back_m > at_m:
            lane = town.lanes[town.points[route[0].point].lane]
            point = route[0].point - int((behind_m - at_m) / lane.spacing_m)
            return point if point >= lane.first_point else -1
        if not is_street(town, route[at_m - back_m].point):
            return route[at_m - back_m + 1].point if back_m > APART_M else -1
    return route[at_m - behind_m].point


@routine
def _fill_road(
    town: Town,
    sim: WorldState,
    traffic: Traffic,
    point: int,
    at_m: float,
    apart_m: float,
    speed_mps: float,
) -> None:
    """In each lane of the ego's direction. Behind it, only up to the number that a lane holds."""
    own = town.points[point]
    for other in traffic.abreast[: _list_abreast(town, point, traffic.abreast)]:
        spot = town.points[other]
        if relative_heading(own, spot)[0] < 0:
            continue
        count = _count_in_lane(sim, traffic, in_frame(own, spot.x, spot.y)[1], -math.inf, math.inf)
        if at_m > 0 or (count < _PER_LANE and apart_m < _RANGE_M):
            _spawn(town, sim, traffic, other, apart_m, speed_mps)


@routine
def _fill_oncoming(
    town: Town, course: Course, sim: WorldState, traffic: Traffic, apart_m: float
) -> None:
    episode = sim.episode
    entry_m = course.entries[episode.next_entry].at_m
    at_m = int(min(episode.passed_m + _ONCOMING_M, entry_m - 3, episode.length_m))
    if at_m - episode.passed_m < _TRAILING_M or apart_m > 10 * _RANGE_M:
        return
    point = route_of(course, episode)[at_m].point
    own = town.points[point]
    for other in traffic.abreast[: _list_abreast(town, point, traffic.abreast)]:
        spot = town.points[other]
        right_m, is_due = in_frame(own, spot.x, spot.y)[1], relative_heading(own, spot)[0] < 0
        for car, seen in enumerate(traffic.seen):
            is_in_lane = seen[2] < -ALONG_COS and abs(seen[1] - right_m) < IN_LANE_M
            if is_in_lane and sim.actors[1 + car].kind != Kind.ABSENT:
                is_due &= episode.progress_m + seen[0] < at_m - apart_m
        if is_due:
            _spawn(town, sim, traffic, other, APART_M, 0.0)


@routine
def _fill_junction(town: Town, course: Course, sim: WorldState, traffic: Traffic) -> None:
    own = town.lanes[course.entries[sim.world.entry].lane]
    first, end = town.approach_starts[own.junction], town.approach_starts[own.junction + 1]
    for index, approach in enumerate(town.approaches[first : min(end, first + MOST_LANES)]):
        if approach.source < 0 or not sim.world.active_sources >> index & 1:
            continue
        last, start = (
            town.points[town.lanes[approach.lane].last_point],
            town.points[own.first_point],
        )
        if relative_heading(start, last)[0] > 0.98 and is_within(start, last, APART_M):
            continue  # The ego's own road.
        count = 0
        for car, driver in enumerate(traffic.cars):
            count += sim.actors[1 + car].kind != Kind.ABSENT and driver.path[0] == approach.lane
        if count < _PER_SOURCE:
            _spawn(town, sim, traffic, approach.source, APART_M, 0.0)
