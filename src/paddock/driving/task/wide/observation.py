"""The wide vector: the usual one, then lanes, obstacles and crossing traffic up to 110 m away.

Like the usual one it describes the scene, and holds no advice.
"""

import numpy as np

from paddock.driving.maps.town import Surface, Town
from paddock.driving.routes.course import Course
from paddock.driving.task.geometry import clip, in_frame, is_within, reach_m, relative_heading
from paddock.driving.task.kernels import Record, kernel, routine
from paddock.driving.task.observation import LIMIT, SCENE_SIZE, make_room, sight_within
from paddock.driving.task.progress import route_of
from paddock.driving.task.state import EGO, NARROW_M, WIDE_BEHIND_M, WIDE_SIGHT_M, Kind, Lamp

_NEAR_M, _PARALLEL_COS = 20.0, 0.8
# The stretches of the route's lane in which obstacles are measured.
_STRETCHES_M = (-6.0, 0.0, 5.0, 10.0, 16.0, 24.0, 35.0, 55.0)
_CRAWLING_MPS = 0.5
_CROSSING_WITHIN_M, _CROSSING_WITHIN_S = 60, 7.0
_HAZARD_LAMPS = Lamp.LEFT | Lamp.RIGHT

# Where each part starts.
_ROAD = SCENE_SIZE
_LANES, _PER_NEIGHBOUR = _ROAD + 11, 4
_OBSTACLES = _LANES + 3 * 4 * _PER_NEIGHBOUR
_CROSSING, _PER_CROSSER, _CROSSERS = _OBSTACLES + 3 * (len(_STRETCHES_M) - 1), 6, 3
WIDE_SIZE = _CROSSING + _CROSSERS * _PER_CROSSER


@kernel
def observe_widely(
    town: Town,
    course: Course,
    episodes: np.ndarray,
    actors: np.ndarray,
    scenes: np.ndarray,
    wanted: np.ndarray,
    vectors: np.ndarray,
) -> None:
    """Fill the `wanted` rows of `vectors`. `scenes` are the usual observations."""
    for index, out in enumerate(vectors):
        episode, ego = episodes[index], actors[index, EGO]
        if not wanted[index] or episode.length_m == 0:
            continue
        out[SCENE_SIZE:] = 0
        for place in range(SCENE_SIZE):
            out[place] = scenes[index, place]
        route = route_of(course, episode)
        point = route[episode.passed_m].point
        _describe_road(town, point, episode, out[_ROAD:])
        for other in actors[index, EGO + 1 :]:
            if other.kind != Kind.ABSENT and is_within(ego, other, WIDE_SIGHT_M):
                _describe_actor(
                    route, episode, max(town.points[point].half_width_m, 1.5), ego, other, out
                )
        for place in range(SCENE_SIZE, WIDE_SIZE):
            out[place] = clip(out[place], -LIMIT, LIMIT)


@routine
def _describe_road(town: Town, point: int, episode: Record, out: np.ndarray) -> None:
    """The lanes beside the route's. The last two values are for emergency vehicles."""
    for side in range(2):
        index = town.neighbours[point, side]
        if index >= 0 and not episode.in_junction:
            other = town.points[index]
            is_alike = relative_heading(town.points[point], other)[0] > 0
            out[3 * side] = other.surface == Surface.DRIVING and is_alike
            out[3 * side + 1] = other.surface == Surface.DRIVING and not is_alike
            out[3 * side + 2] = other.surface == Surface.PARKING
    # The offset from the middle of the nearest of the lanes that are level with the route's.
    width_m = 2 * max(town.points[point].half_width_m, 1.5)
    out[6] = episode.offset_m - width_m * round(episode.offset_m / width_m)
    out[7], out[8] = episode.pedal, episode.speed_limit_mps / 10 - 1.4


@routine
def _describe_actor(
    route: np.ndarray,
    episode: Record,
    half_width_m: float,
    ego: Record,
    other: Record,
    out: np.ndarray,
) -> None:
    ahead_m, right_m, cos, sin = sight_within(route, episode, other, WIDE_BEHIND_M, WIDE_SIGHT_M)
    lane = round(clip(right_m / (2 * half_width_m), -9.0, 9.0))
    is_parallel = abs(cos) > _PARALLEL_COS and other.kind != Kind.WALKER
    if is_parallel and abs(lane) <= 1:
        gap_m = max(abs(ahead_m) - ego.half_length_m - other.half_length_m, 0.0)
        far = max(1 - abs(ahead_m) / WIDE_SIGHT_M, 0.0)
        first = 4 * (lane + 1) + 2 * (ahead_m < 0)  # The nearest two ahead, then behind.
        slot = make_room(out[_LANES:], first, first + 2, _PER_NEIGHBOUR, 2 * far)
        if slot >= 0:
            values = out[_LANES + slot :]
            values[0], values[1] = 2 * far, 2 * max(1 - gap_m / _NEAR_M, 0.0)
            values[2] = far * (other.speed_mps * cos - ego.speed_mps) / 8
            values[3] = far * (right_m - 2 * half_width_m * lane)
        if (
            other.lamps & Lamp.EMERGENCY.value
            and cos > 0
            and abs(right_m - 2 * half_width_m * lane) < 0.6
        ):
            out[_LANES - 1 - (ahead_m < 0)] = 2 * far

    is_narrow = other.half_width_m < NARROW_M
    across_m, along_m = reach_m(other, sin, cos), reach_m(other, cos, sin)
    is_obstacle = other.speed_mps < _CRAWLING_MPS or (is_narrow and is_parallel)
    if is_obstacle and abs(right_m) - across_m < half_width_m:
        is_marked = (
            other.lamps & Lamp.EMERGENCY.value or other.lamps & _HAZARD_LAMPS == _HAZARD_LAMPS
        )
        for stretch in range(len(_STRETCHES_M) - 1):
            if (
                ahead_m + along_m > _STRETCHES_M[stretch]
                and ahead_m - along_m < _STRETCHES_M[stretch + 1]
            ):
                values = out[_OBSTACLES + 3 * stretch :]
                values[0] = max(values[0], 1 - (right_m - across_m) / half_width_m)
                values[1] = max(values[1], 1 + (right_m + across_m) / half_width_m)
                values[2] = max(
                    values[2], 1.0 * (is_marked or is_narrow or other.kind == Kind.STATIC)
                )
    elif other.speed_mps > _CRAWLING_MPS and not (is_parallel and lane == 0):
        _describe_crossing(route, episode, ego, other, out[_CROSSING:])


@routine
def _describe_crossing(
    route: np.ndarray, episode: Record, ego: Record, other: Record, out: np.ndarray
) -> None:
    """Where its heading meets the route, for the three that get there soonest."""
    at_m, last_m = episode.passed_m, min(episode.passed_m + _CROSSING_WITHIN_M, episode.length_m)
    while at_m <= last_m:
        away_m, aside_m = in_frame(other, route[at_m].x, route[at_m].y)
        outside_m = abs(aside_m) - other.half_width_m - ego.half_width_m
        if outside_m < 0:
            break
        at_m += 1 + int(outside_m)  # No nearer point can be in its way.
    if at_m > last_m or away_m < -other.half_length_m - ego.half_length_m:
        return
    soon = 2 * (1 - away_m / other.speed_mps / _CROSSING_WITHIN_S)
    slot = make_room(out, 0, _CROSSERS, _PER_CROSSER, soon)
    if soon > 0 and slot >= 0:
        ahead_m = at_m - episode.progress_m
        cos, sin = relative_heading(route[at_m], other)
        out[slot], out[slot + 1] = soon, 2 * (1 - ahead_m / _CROSSING_WITHIN_M)
        out[slot + 2], out[slot + 3] = 2 * max(1 - ahead_m / _NEAR_M, 0.0), other.speed_mps / 10
        out[slot + 4], out[slot + 5] = cos, sin
