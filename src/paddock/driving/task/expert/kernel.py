"""Choose the fastest way ahead that meets nobody's forecast.

It sees the map, and the poses, speeds and lamps of actors. It is told of no scenario.
"""

import math

import numpy as np

from paddock.driving.maps.town import Town
from paddock.driving.routes.course import Course
from paddock.driving.task import drivers
from paddock.driving.task.expert.detours import RAMP_M, Detour, is_obstacle, offset_m, plan_detour
from paddock.driving.task.expert.forecast import FORECAST_STEP_S, FORECAST_STEPS, forecast
from paddock.driving.task.expert.rollouts import (
    NEVER,
    Attempt,
    Sight,
    first_contact,
    remaining,
    speed_at,
)
from paddock.driving.task.geometry import is_within, reach_m, relative_heading
from paddock.driving.task.kernels import Record, kernel, routine
from paddock.driving.task.observation import sight_within
from paddock.driving.task.progress import route_of
from paddock.driving.task.state import (
    EGO,
    WIDE_BEHIND_M,
    WIDE_SIGHT_M,
    Kind,
    Outcome,
    Rules,
)

_WALKER_M = 22.0
_GENTLE_MPS2, _SIDEWAYS_MPS2, _DASH_MPS = 3.0, 8.0, 22.0
# The paces that it tries, in order. On a street it hurries only to get out of the way. At junctions
# it does so to take a gap, since waiting would always be safe and might never end.
_STREET_PACES = (1.0, 0.85, 0.7, 0.55, 0.4, 0.25, 0.12, 0.0, 1.2, 1.5, 2.0)
_JUNCTION_PACES = (1.0, 0.85, 0.7, 1.2, 1.5, 2.0, 0.55, 0.4, 0.25, 0.12, 0.0)
# It would rather stop just short of a walker than slip past one.
_STOPPING_PACES = (0.0, 2.0, 1.5, 1.2, 1.0, 0.85, 0.7, 0.55, 0.4, 0.25, 0.12)
_HORIZON_S = 4.0
_LOOKING_MPS, _LOOKING_M = 2.2, 16.0
# A driver behind sees the ego pull out, and brakes this late and this hard.
_NOTICE_S, _YIELDING_MPS2 = 1.0, 4.0


@kernel
def drive(
    town: Town,
    course: Course,
    rules: Rules,
    episodes: np.ndarray,
    actors: np.ndarray,
    top_mps: float,
    scratch: Sight,
    actions: np.ndarray,
) -> None:
    for index, episode in enumerate(episodes):
        if episode.outcome != Outcome.RUNNING:
            continue
        route, count = route_of(course, episode), 0
        for actor in actors[index]:
            if actor.kind != Kind.ABSENT and is_within(actors[index, EGO], actor, WIDE_SIGHT_M):
                scratch.actors[count], row = actor, scratch.seen[count]
                row[0], row[1], row[2], row[3] = sight_within(
                    route, episode, actor, WIDE_BEHIND_M, WIDE_SIGHT_M
                )
                count += 1
        sight = Sight(
            scratch.actors[:count], scratch.seen[:count], scratch.poses, scratch.speeds_mps
        )
        _measure_road(town, route, episode, top_mps, sight.speeds_mps)
        actions[index, 0], actions[index, 1] = _act(town, course, rules, episode, sight)


@routine
def _act(
    town: Town, course: Course, rules: Rules, episode: Record, sight: Sight
) -> tuple[float, float]:
    ego, route = sight.actors[EGO], route_of(course, episode)
    detour = plan_detour(town, route, episode, sight.actors, sight.seen)
    is_astray = abs(episode.offset_m) > 1.5 and not episode.in_junction
    pulls_out = abs(detour.right_m) > 1 or is_astray
    is_out = (
        abs(episode.offset_m) > min(abs(detour.right_m) / 4, 0.6) and detour.from_m < RAMP_M - 1
    )
    _forecast_all(town, episode, sight, pulls_out, detour.is_oncoming and not is_out)

    most_mps = drivers.stop_line_speed(town, course, rules, episode, ego, episode.light_ahead)
    if detour.right_m != 0 and not is_out:
        is_free, looking_mps = _look_beside(rules, route, episode, sight, detour)
        most_mps = min(most_mps, looking_mps)
        detour = detour if is_free else Detour(0.0, 0.0, 0.0, 0.0, False)
    most_mps = min(most_mps, _following_mps(town, route, episode, sight, detour))
    if is_astray and detour.right_m == 0 and ego.speed_mps < 3 * _LOOKING_MPS:
        most_mps = min(most_mps, _LOOKING_MPS)  # Between parked cars, it must turn tightly.
    junction_m = course.entries[episode.next_entry].at_m - episode.progress_m
    at_junction = episode.in_junction or junction_m < 8
    pace = _choose_pace(rules, route, episode, sight, detour, most_mps, at_junction)
    target_mps = min(speed_at(sight, pace, 0.4 * ego.speed_mps), most_mps)

    at_m = drivers.look_ahead_m(episode, ego)
    ahead_m, target = at_m - episode.progress_m, route[at_m]
    right_m = offset_m(detour, ahead_m, ahead_m / max(ego.speed_mps, 5.0))
    if pulls_out:  # The way into the next lane is as gentle as the forecast of it.
        right_m += (episode.offset_m - offset_m(detour, 0.0, 0.0)) * remaining(ego, ahead_m)
    x, y = target.x - right_m * target.sin, target.y + right_m * target.cos
    return drivers.steer_towards(rules, ego, x, y), drivers.pedal_for(rules, ego, target_mps)


@routine
def _horizon_s(detour: Detour) -> float:
    return FORECAST_STEPS * FORECAST_STEP_S if detour.is_oncoming else _HORIZON_S


@routine
def _look_beside(
    rules: Rules, route: np.ndarray, episode: Record, sight: Sight, detour: Detour
) -> tuple[bool, float]:
    """Whether it may begin the detour, and how fast it may go meanwhile."""
    ego, room_m, is_passing = sight.actors[EGO], detour.from_m - RAMP_M, detour.to_m < 1e3
    attempt = Attempt(detour, 1.0, math.inf, _horizon_s(detour))
    is_slight = abs(detour.right_m) <= 1 and not is_passing
    if not is_slight and first_contact(rules, route, episode, sight, attempt, True) != NEVER:
        if is_passing:
            return False, drivers.approach_speed(ego, room_m - 0.5, detour.speed_mps)
        return False, speed_at(sight, 0.6, 0.0)  # Drop back until there is a gap beside.
    if detour.is_oncoming and room_m > 1:  # It comes up slowly, so that it can still stop.
        looking_mps = _LOOKING_MPS + detour.speed_mps
        return True, max(drivers.approach_speed(ego, room_m - _LOOKING_M, looking_mps), looking_mps)
    return True, math.inf


@routine
def _choose_pace(
    rules: Rules,
    route: np.ndarray,
    episode: Record,
    sight: Sight,
    detour: Detour,
    most_mps: float,
    at_junction: bool,
) -> float:
    """The first that touches nobody, if need be without margins, or else the one that does last."""
    best, latest, has_walker = 0.0, -1, _has_walker_near(sight)
    for margins in (1.0, 0.0):
        _set_margins(sight, margins)
        best, latest = 0.0, -1
        paces = _JUNCTION_PACES if at_junction and not has_walker else _STREET_PACES
        for pace in _STOPPING_PACES if has_walker and not margins else paces:
            if pace > 1 and has_walker and margins:
                continue
            attempt = Attempt(detour, pace, most_mps, _horizon_s(detour))
            contact = first_contact(rules, route, episode, sight, attempt, False)
            if contact == NEVER:
                return pace
            if contact > latest or (contact == latest and pace == 0):
                best, latest = pace, contact
    return best


@routine
def _has_walker_near(sight: Sight) -> bool:
    for other in sight.actors:
        is_walking = other.kind == Kind.WALKER and other.speed_mps > 0
        if is_walking and is_within(sight.actors[EGO], other, _WALKER_M):
            return True
    return False


@routine
def _measure_road(
    town: Town, route: np.ndarray, episode: Record, top_mps: float, speeds_mps: np.ndarray
) -> None:
    """From far to near, so that it brakes in time."""
    usual_mps, most_mps = top_mps, min(top_mps, _DASH_MPS)
    for ahead_m in range(len(speeds_mps) - 1, -1, -1):
        here = route[min(episode.passed_m + ahead_m, episode.length_m)]
        later = route[min(episode.passed_m + ahead_m + 4, episode.length_m)]
        curvature = max(abs(relative_heading(here, later)[1]) / 4, 1e-4)
        grip_mps = min(math.sqrt(_SIDEWAYS_MPS2 / curvature), _DASH_MPS)
        usual_mps = min(
            town.points[here.point].pace_mps, top_mps, math.sqrt(usual_mps**2 + 2 * _GENTLE_MPS2)
        )
        most_mps = min(grip_mps, top_mps, math.sqrt(most_mps**2 + 2 * _GENTLE_MPS2))
        speeds_mps[ahead_m, 0], speeds_mps[ahead_m, 1] = usual_mps, max(most_mps, usual_mps)


@routine
def _forecast_all(
    town: Town, episode: Record, sight: Sight, pulls_out: bool, fears_oncoming: bool
) -> None:
    ego = sight.actors[EGO]
    for index in range(1, len(sight.actors)):
        other, (ahead_m, _, cos, _) = sight.actors[index], sight.seen[index]
        speed_mps = other.speed_mps
        if fears_oncoming and cos < -0.8 and speed_mps > 0:  # It may be gathering speed.
            speed_mps = max(speed_mps, episode.speed_limit_mps)
        if pulls_out and cos > 0.8 and ahead_m < 0:
            closing_mps = max(speed_mps - ego.speed_mps, 0.0)
            needs_m = closing_mps * _NOTICE_S + closing_mps**2 / (2 * _YIELDING_MPS2)
            if -ahead_m - ego.half_length_m - other.half_length_m > needs_m + 1:
                other.kind = Kind.ABSENT.value
        forecast(town, other, speed_mps, sight.poses[index])
    _set_margins(sight, 1.0)


@routine
def _set_margins(sight: Sight, share: float) -> None:
    """They grow with speed, since a forecast's timing is what errs most."""
    for index in range(1, len(sight.actors)):
        other = sight.actors[index]
        is_walker, scale = other.kind == Kind.WALKER, share * (other.speed_mps > 0.1)
        length_m = other.half_length_m + scale * (
            2.5 if is_walker else 0.3 + 0.08 * other.speed_mps
        )
        width_m = other.half_width_m + scale * (0.8 if is_walker else 0.15)
        for pose in sight.poses[index]:
            pose.half_length_m, pose.half_width_m = length_m, width_m


@routine
def _following_mps(
    town: Town, route: np.ndarray, episode: Record, sight: Sight, detour: Detour
) -> float:
    """Keep a gap to whoever is in the way ahead."""
    ego, slowest_mps = sight.actors[EGO], math.inf
    for index in range(1, len(sight.actors)):
        other, seen = sight.actors[index], sight.seen[index]
        ahead_m, right_m, cos, sin = seen
        apart_m = abs(right_m - offset_m(detour, ahead_m, 0.0)) - reach_m(other, sin, cos)
        is_leader = (
            cos > 0.7 or (other.speed_mps < 0.1 and ahead_m > 8) or other.kind == Kind.WALKER
        )
        is_passed = detour.right_m != 0 and is_obstacle(town, route, episode, ego, other, seen)
        is_followed = ahead_m > 0 and apart_m < ego.half_width_m + 0.2 and is_leader
        # The detour clears it or the ego stops behind it, so no rollout need try.
        if (is_passed or is_followed) and other.speed_mps < 0.1 and other.kind == Kind.VEHICLE:
            other.kind = Kind.STATIC.value
        if is_followed and not is_passed:
            along_mps = max(other.speed_mps * cos, 0.0)
            gap_m = ahead_m - ego.half_length_m - reach_m(other, cos, sin) - 2.5 - 0.3 * along_mps
            slowest_mps = min(slowest_mps, drivers.approach_speed(ego, gap_m, along_mps))
    return slowest_mps
