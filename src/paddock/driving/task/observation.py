"""The vector observation: the ego, its route, the next stop line, and the actors around it.

It describes the scene and nothing else: no target speed, no hazard flag, no suggested action.
Actors are given in the route's frame and sorted into slots by where they are and head.
"""

import math

import numpy as np

from paddock.driving.maps.town import OVERPASS_CLEARANCE_M, Command, Signal, Town
from paddock.driving.routes.course import Course
from paddock.driving.task.geometry import (
    clip,
    in_frame,
    project,
    reach_m,
    relative_heading,
)
from paddock.driving.task.kernels import Record, routine
from paddock.driving.task.progress import route_of, signal_at
from paddock.driving.task.referee import STRICT_BLOCKED_S, STRICT_TIME_LIMIT_S
from paddock.driving.task.reward import PENALTY_STEPS
from paddock.driving.task.state import COMFORT_BOUNDS, EGO, SIGHT_M, STEP_S, Kind, Light, Rules

LIMIT = 5.0
"""Every value is clipped to this magnitude."""
_NEAR_M = 12.0
_BEHIND_M = 8
_LOOKAHEADS_M = (3, 6, 10, 15, 22, 32, 45)

# Where each part starts.
_EGO, _ROUTE = 0, 10
_STOP_LINE = _ROUTE + 2 * len(_LOOKAHEADS_M) + 6
_ACTORS = _STOP_LINE + 9
# The first slot of each group of actors. A group ends where the next begins.
_IN_PATH, _BESIDE, _ONCOMING, _CROSSING, _WALKING_ACROSS, _WALKING_ALONG = 0, 1, 3, 4, 6, 8
_SLOTS = 9
_PER_SLOT = 6

SCENE_SIZE = _ACTORS + _SLOTS * _PER_SLOT
CRITIC_SIZE = 4 + COMFORT_BOUNDS


@routine
def observe(
    town: Town,
    course: Course,
    rules: Rules,
    episode: Record,
    actors: np.ndarray,
    light: int,
    scene: np.ndarray,
) -> None:
    """Fill `scene`. `light` is the state of the next stop line."""
    scene[:], episode.light_ahead = 0, light
    ego, route = actors[EGO], route_of(course, episode)
    _describe_ego(town, route, episode, ego, scene[_EGO:])
    _describe_route(town, course, episode, ego, scene[_ROUTE:])
    _describe_stop_line(town, course, rules, episode, ego, light, scene[_STOP_LINE:])
    _describe_actors(route, episode, actors, scene[_ACTORS:])
    for index in range(SCENE_SIZE):
        scene[index] = clip(scene[index], -LIMIT, LIMIT)


@routine
def observe_for_critic(episode: Record, values: np.ndarray) -> None:
    """CaRL's critic-only inputs: the hidden clocks that the return depends on."""
    values[0] = 1 - episode.steps * STEP_S / STRICT_TIME_LIMIT_S
    values[1] = 1 - episode.standing_steps * STEP_S / STRICT_BLOCKED_S
    values[2] = min((episode.length_m - episode.passed_m) / 1000, LIMIT)
    values[3] = episode.near_miss_steps_left / PENALTY_STEPS
    for bound in range(COMFORT_BOUNDS):
        values[4 + bound] = episode.discomfort_steps_left[bound] / PENALTY_STEPS


@routine
def _closeness(distance_m: float) -> tuple[float, float]:
    """A coarse and a fine scale. Both are zero for what is out of sight, as for what is absent."""
    return max(1 - distance_m / SIGHT_M, 0.0), max(1 - distance_m / _NEAR_M, 0.0)


@routine
def _describe_ego(
    town: Town, route: np.ndarray, episode: Record, ego: Record, out: np.ndarray
) -> None:
    waypoint = route[episode.passed_m]
    out[0] = ego.speed_mps / 5 - 1
    out[1] = min(ego.speed_mps, 2.0) - 1
    out[2] = max(ego.speed_mps - episode.speed_limit_mps, -6.0) / 3 + 1
    out[3] = episode.acceleration_mps2 / 4
    out[4] = episode.yaw_rate_rps * 2
    out[5] = episode.steer
    out[6] = episode.offset_m
    out[7] = relative_heading(waypoint, ego)[1] * 4
    out[8] = town.points[waypoint.point].half_width_m - 1.75
    out[9] = episode.in_junction


@routine
def _describe_route(
    town: Town, course: Course, episode: Record, ego: Record, out: np.ndarray
) -> None:
    route = route_of(course, episode)
    for index, distance_m in enumerate(_LOOKAHEADS_M):
        waypoint = route[min(episode.passed_m + distance_m, episode.length_m)]
        out[2 * index] = 3 * in_frame(ego, waypoint.x, waypoint.y)[1] / distance_m
        out[2 * index + 1] = relative_heading(ego, waypoint)[1]

    rest = out[2 * len(_LOOKAHEADS_M) :]
    later = town.points[route[min(episode.passed_m + 30, episode.length_m)].point]
    rest[0] = max(ego.speed_mps - later.speed_limit_mps, -6.0) / 3 + 1
    entry = course.entries[episode.next_entry]
    if entry.lane >= 0:
        rest[1], rest[2] = _closeness(entry.at_m - episode.progress_m)
        rest[3] = rest[1] * (town.lanes[entry.lane].command == Command.LEFT)
        rest[4] = rest[1] * (town.lanes[entry.lane].command == Command.RIGHT)
    merge_in_m = route[episode.passed_m].merge_in_m
    if merge_in_m > 0:
        to_right = route[episode.passed_m + merge_in_m - 1].command == Command.CHANGE_RIGHT
        rest[5] = (1 - merge_in_m / SIGHT_M) * (1 if to_right else -1)


@routine
def _describe_stop_line(
    town: Town,
    course: Course,
    rules: Rules,
    episode: Record,
    ego: Record,
    light: int,
    out: np.ndarray,
) -> None:
    line = course.stop_lines[episode.next_stop_line]
    signal = signal_at(town, rules, line.lane)
    far, near = _closeness(line.at_m - episode.progress_m - ego.half_length_m)
    unserved_stop = signal == Signal.STOP and not episode.stop_served
    red = signal == Signal.LIGHT and light == Light.RED
    yellow = signal == Signal.LIGHT and light == Light.YELLOW
    if red or yellow or unserved_stop:
        out[0], out[1], out[2] = far > 0, 2 * far**2, 2 * near
    out[3], out[4], out[5] = far * red, far * yellow, far * unserved_stop
    out[6] = far * (signal == Signal.LIGHT and light == Light.GREEN)
    out[7] = far * (signal == Signal.STOP and episode.stop_served)
    out[8] = far * (signal == Signal.YIELD)


@routine
def sight(route: np.ndarray, episode: Record, other: Record) -> tuple[float, float, float, float]:
    """An actor in the route's frame: metres ahead of the ego and to the right, and its heading."""
    return sight_within(route, episode, other, _BEHIND_M, SIGHT_M)


@routine
def sight_within(
    route: np.ndarray, episode: Record, other: Record, behind_m: int, range_m: int
) -> tuple[float, float, float, float]:
    """Farther behind or ahead than this, the route is taken to run straight."""
    here = route[episode.passed_m]
    forward_m, aside_m = in_frame(here, other.x, other.y)
    # The way round a corner is as long as its two legs. Small offsets are other lanes.
    guess_m = episode.passed_m + forward_m + max(abs(aside_m) - _NEAR_M, 0.0)
    first, last = max(episode.passed_m - behind_m, 0), episode.passed_m + range_m
    index = project(route, guess_m, first, min(last, episode.length_m), other.x, other.y)
    ahead_m, right_m = in_frame(route[index], other.x, other.y)
    cos, sin = relative_heading(route[index], other)
    if abs(other.z - route[index].z) > OVERPASS_CLEARANCE_M:
        right_m = math.inf
    return index + ahead_m - episode.progress_m, right_m, cos, sin


@routine
def _describe_actors(
    route: np.ndarray, episode: Record, actors: np.ndarray, out: np.ndarray
) -> None:
    ego = actors[EGO]
    for other in actors[EGO + 1 :]:
        if in_frame(ego, other.x, other.y)[0] < -_BEHIND_M:
            continue
        ahead_m, right_m, cos, sin = sight(route, episode, other)
        gap_m = ahead_m - ego.half_length_m - reach_m(other, cos, sin)
        beside_m = abs(right_m) - ego.half_width_m - reach_m(other, sin, cos)
        if ahead_m < -_BEHIND_M or gap_m > SIGHT_M or beside_m > _NEAR_M:
            continue
        if beside_m < 0.5 and ahead_m > 0:
            first, end = _IN_PATH, _BESIDE
        elif other.kind == Kind.WALKER and ahead_m > 0 and sin * right_m < -0.7 * abs(right_m):
            first, end = _WALKING_ACROSS, _WALKING_ALONG
        elif other.kind == Kind.WALKER:
            first, end = _WALKING_ALONG, _SLOTS
        elif cos > 0.9:
            first, end = _BESIDE, _ONCOMING
        elif cos < -0.95:
            first, end = _ONCOMING, _CROSSING
        else:
            first, end = _CROSSING, _WALKING_ACROSS
        far, near = _closeness(max(gap_m, 0.0) if ahead_m > 0 else 0.0)
        if first != _IN_PATH:  # To the side, actors fade out with their distance from the route.
            fade = 1 - max(beside_m, 0.0) / _NEAR_M
            far, near = far * fade, near * fade
        # Speed across the route is positive towards it, so that left and right look alike.
        closing_mps = -math.copysign(1.0, right_m) * other.speed_mps * sin
        scale = 1.0 if other.kind == Kind.WALKER else 0.25
        slot = make_room(out, first, end, _PER_SLOT, 2 * far**2)
        if slot >= 0:
            out[slot], out[slot + 1] = 2 * far**2, 2 * near
            out[slot + 2] = far * (other.speed_mps * cos - ego.speed_mps) / 4
            out[slot + 3] = far * closing_mps * scale
            out[slot + 4] = far * clip(right_m / 4, -1.0, 1.0)
            out[slot + 5] = far * clip(ahead_m / 4, -1.0, 1.0)


@routine
def make_room(out: np.ndarray, first: int, end: int, size: int, closeness: float) -> int:
    """Keep a group's slots sorted, closest first. Returns where to write, or -1 if nowhere."""
    free = -1
    for slot in range(end - 1, first - 1, -1):
        if out[slot * size] >= closeness:
            break
        if free >= 0:
            for value in range(size):
                out[free + value] = out[slot * size + value]
        free = slot * size
    return free
