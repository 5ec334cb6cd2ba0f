"""Roach's reward (Zhang et al. 2021): keep to the route, at a speed that rules prescribe."""

import math

import numpy as np

from paddock.driving.maps.town import Signal, Town
from paddock.driving.routes.course import Course
from paddock.driving.task.geometry import clip, reach_m, relative_heading
from paddock.driving.task.kernels import Record, routine
from paddock.driving.task.observation import sight
from paddock.driving.task.progress import route_of, signal_at
from paddock.driving.task.referee import COLLISIONS
from paddock.driving.task.state import EGO, Event, Kind, Light, Outcome, Rules

TERMS = ("speed", "position", "heading", "steering", "terminal")

_TOP_MPS, _SLOWING_M = 6.0, 5.0
# From the ego's centre: where the target speed has fallen to zero.
_VEHICLE_M, _WALKER_M, _STOP_LINE_M = 8.0, 6.0, 5.0
_IN_THE_WAY_M = 0.5
_INFRACTIONS = COLLISIONS | Event.RAN_RED_LIGHT | Event.RAN_STOP_SIGN


@routine
def roach_reward(
    town: Town,
    course: Course,
    rules: Rules,
    episode: Record,
    actors: np.ndarray,
    light: int,
    speed_mps: float,
) -> float:
    """For the step that was just judged. `speed_mps` is the ego's before any impact."""
    target_mps = _target_mps(town, course, rules, episode, actors, light)
    cos, sin = relative_heading(route_of(course, episode)[episode.passed_m], actors[EGO])
    terminal = 0.0
    if episode.outcome != Outcome.RUNNING:
        terminal = -1 - (speed_mps if episode.events & _INFRACTIONS else 0.0)
    terms = (
        1 - abs(speed_mps - target_mps) / _TOP_MPS,
        -abs(episode.offset_m) / 2,
        -abs(math.atan2(sin, cos)),
        -0.1 if abs(episode.steer - episode.steer_before) > 0.01 else 0.0,
        terminal,
    )
    total = 0.0
    for index, term in enumerate(terms):
        episode.reward_sums[index] += term
        total += term
    return total


@routine
def _target_mps(
    town: Town, course: Course, rules: Rules, episode: Record, actors: np.ndarray, light: int
) -> float:
    room_m, route = math.inf, route_of(course, episode)
    line = course.stop_lines[episode.next_stop_line]
    signal = signal_at(town, rules, line.lane)
    if (signal == Signal.LIGHT and light != Light.GREEN) or (
        signal == Signal.STOP and not episode.stop_served
    ):
        room_m = line.at_m - episode.progress_m - _STOP_LINE_M
    for other in actors[EGO + 1 :]:
        ahead_m, right_m, cos, sin = sight(route, episode, other)
        beside_m = abs(right_m) - actors[EGO].half_width_m - reach_m(other, sin, cos)
        if ahead_m > 0 and beside_m < _IN_THE_WAY_M:
            room_m = min(room_m, ahead_m - (_WALKER_M if other.kind == Kind.WALKER else _VEHICLE_M))
    return _TOP_MPS * clip(room_m / _SLOWING_M, 0.0, 1.0)
