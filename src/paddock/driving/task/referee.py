"""Infractions and endings, by the CARLA leaderboard 2.0's rules or by CaRL's stricter ones."""

import numpy as np

from paddock.driving.maps.town import Signal, Town
from paddock.driving.routes.course import Course
from paddock.driving.task.geometry import is_within
from paddock.driving.task.kernels import Record, routine
from paddock.driving.task.progress import follow_route, locate, route_of, signal_at
from paddock.driving.task.state import EGO, STANDING_MPS, STEP_S, Event, Kind, Light, Outcome, Rules

STOP_ZONE_M = 5.0
"""A stop sign is served by standing with the front bumper at most this far from its line."""
STRICT_TIME_LIMIT_S = 1200.0
STRICT_BLOCKED_S = 90.0
COLLISIONS = Event.HIT_VEHICLE | Event.HIT_WALKER | Event.HIT_SCENERY

# A route may take this long, plus the time to cover what is done at a tenth of the speed limit.
_BASE_TIME_S, _SLOWEST_SHARE_OF_LIMIT = 300.0, 0.1
_MAX_OFF_ROUTE_M, _FAR_OFF_ROUTE_M, _MAX_SHARE_FAR_OFF = 30.0, 15.0, 0.3
_ROACH_OFF_ROUTE_M = 3.5
_SPEED_CHECKS = 4


@routine
def judge(
    town: Town, course: Course, rules: Rules, episode: Record, actors: np.ndarray, light: int
) -> None:
    """Account for one step. The simulator has put the step's collisions in `episode.events`.

    `actors` are the ego and the background in its sight, without those of scenarios. `light` is
    the state of the stop line that lay ahead when the step began.
    """
    ego = actors[EGO]
    episode.steps += 1
    episode.standing_steps = episode.standing_steps + 1 if ego.speed_mps < STANDING_MPS else 0
    advanced_m = follow_route(course, episode, ego)
    was_in_scenery = episode.in_scenery
    locate(town, course, episode, ego)
    if episode.in_scenery and not was_in_scenery:
        episode.events |= Event.HIT_SCENERY.value
    _check_stop_line(town, course, rules, episode, ego, light)
    _check_speed(rules, episode, actors)

    waypoint = route_of(course, episode)[episode.passed_m]
    episode.passed_outside_lanes_m += advanced_m * episode.outside_lanes
    episode.passed_far_off_m += advanced_m * (abs(episode.offset_m) >= _FAR_OFF_ROUTE_M)
    episode.time_allowed_s += advanced_m / (_SLOWEST_SHARE_OF_LIMIT * episode.speed_limit_mps)
    episode.outcome = _outcome(rules, episode, is_within(ego, waypoint, _MAX_OFF_ROUTE_M))


@routine
def _check_stop_line(
    town: Town, course: Course, rules: Rules, episode: Record, ego: Record, light: int
) -> None:
    line = course.stop_lines[episode.next_stop_line]
    signal = signal_at(town, rules, line.lane)
    distance_m = line.at_m - episode.progress_m
    if signal == Signal.STOP and distance_m - ego.half_length_m < STOP_ZONE_M:
        episode.stop_served |= ego.speed_mps < STANDING_MPS
    if distance_m <= 0:
        if signal == Signal.LIGHT and light == Light.RED:
            episode.events |= Event.RAN_RED_LIGHT.value
        if signal == Signal.STOP and not episode.stop_served:
            episode.events |= Event.RAN_STOP_SIGN.value
        episode.next_stop_line += 1
        episode.stop_served = False


@routine
def _has_arrived(episode: Record) -> bool:
    return episode.length_m - episode.passed_m < 2


@routine
def _check_speed(rules: Rules, episode: Record, actors: np.ndarray) -> None:
    """Over each quarter of the route, the ego should keep up with the traffic's mean speed."""
    vehicles, total_mps = 0, 0.0
    for other in actors[EGO + 1 :]:
        if other.kind == Kind.VEHICLE and is_within(actors[EGO], other, rules.traffic_m):
            vehicles, total_mps = vehicles + 1, total_mps + other.speed_mps
    if vehicles:
        episode.own_speed_sum += actors[EGO].speed_mps
        episode.traffic_speed_sum += total_mps / vehicles
    next_check_m = (episode.speed_checks + 1) * episode.length_m / _SPEED_CHECKS
    if episode.passed_m >= next_check_m or _has_arrived(episode):
        if episode.own_speed_sum < episode.traffic_speed_sum:
            episode.events |= Event.TOO_SLOW.value
            episode.speed_percentage = 100 * episode.own_speed_sum / episode.traffic_speed_sum
        episode.speed_checks += 1
        episode.own_speed_sum = episode.traffic_speed_sum = 0.0


@routine
def _outcome(rules: Rules, episode: Record, near_route: bool) -> Outcome:
    if rules.strict:
        if episode.events & COLLISIONS:
            return Outcome.COLLISION
        if episode.events & Event.RAN_RED_LIGHT.value:
            return Outcome.RED_LIGHT
        if episode.events & Event.RAN_STOP_SIGN.value:
            return Outcome.STOP_SIGN
        if episode.events & Event.DID_NOT_YIELD.value:
            return Outcome.DID_NOT_YIELD
        if episode.events & Event.SCENARIO_TIMED_OUT.value:
            return Outcome.TIMED_OUT
        if episode.off_road:
            return Outcome.OFF_ROAD
        if rules.roach and abs(episode.offset_m) > _ROACH_OFF_ROUTE_M:
            return Outcome.DEVIATED
    if not near_route or episode.passed_far_off_m > _MAX_SHARE_FAR_OFF * episode.length_m:
        return Outcome.DEVIATED
    if _has_arrived(episode):
        return Outcome.COMPLETED
    is_blocked = episode.standing_steps * STEP_S > (
        STRICT_BLOCKED_S if rules.strict else rules.blocked_s
    )
    if is_blocked and (rules.strict or not episode.may_wait):
        return Outcome.BLOCKED
    if episode.steps >= rules.most_steps:
        return Outcome.CUT_OFF
    limit_s = STRICT_TIME_LIMIT_S if rules.strict else _BASE_TIME_S + episode.time_allowed_s
    return Outcome.TIMED_OUT if episode.steps * STEP_S > limit_s else Outcome.RUNNING
