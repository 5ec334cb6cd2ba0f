"""People who stroll along the kerb and now and then cross, wherever they happen to be.

They step out only in front of vehicles that can still stop, and then expect them to.
"""

import numpy as np

from paddock.driving.maps.town import KERB_OFFSET_M, Surface, Town
from paddock.driving.sim.occupancy import Occupancy, enter_body
from paddock.driving.sim.random import choice, uniform
from paddock.driving.sim.state import DECISION_S, MAX_CROSSED_LANES
from paddock.driving.task.geometry import along_lane_m, in_frame, is_within, nearest_point
from paddock.driving.task.kernels import Record, routine
from paddock.driving.task.state import EGO, STEP_S, Kind

_HALF_SIZE_M = 0.3
_STROLL_S = (5.0, 40.0)
_PATIENCE_S, _GIVE_UP_S = 10.0, 45.0
_EXPECTED_BRAKING_MPS2, _EXPECTED_REACTION_S = 4.0, 0.5
# Drivers start to give way to a walker who is this far from the middle of their lane.
_NOTICE_M, _PASSED_M = 5.5, 2.0
_JUNCTION_CLEARANCE_M = 8.0


@routine
def spawn_walker(
    town: Town,
    world: Record,
    actor: Record,
    walker: Record,
    point: int,
) -> bool:
    if town.points[point].kerb == 0:
        return False
    actor.kind, actor.half_length_m, actor.half_width_m = (
        Kind.WALKER.value,
        _HALF_SIZE_M,
        _HALF_SIZE_M,
    )
    walker.pace_mps = uniform(world, 1.1, 1.8)
    _begin_stroll(town, world, actor, walker, point)
    walker.stroll_s = uniform(world, 0.0, walker.stroll_s)  # It is part of the way through one.
    return True


@routine
def enter_walker(
    town: Town, occupancy: Occupancy, index: int, actor: Record, walker: Record
) -> None:
    # Nobody waits for a walker who is itself waiting for a car to move.
    if walker.crossed_m <= 0 or actor.speed_mps == 0:
        return
    for lane in range(walker.lanes):
        ahead_m = (walker.lane_at_m[lane] - walker.crossed_m) * (-1 if walker.turned_back else 1)
        if -_PASSED_M < ahead_m < _NOTICE_M:
            point = walker.lane_points[lane]
            along_m = along_lane_m(town, point)
            enter_body(
                occupancy, town.points[point].lane, index, actor, along_m, True
            ).speed_mps = 0


@routine
def move_walker(actor: Record) -> None:
    actor.x += actor.speed_mps * STEP_S * actor.cos
    actor.y += actor.speed_mps * STEP_S * actor.sin


@routine
def steer_walker(town: Town, world: Record, actors: np.ndarray, index: int, walker: Record) -> None:
    """Choose one walker's heading and speed."""
    actor = actors[index]
    walker.stroll_s -= DECISION_S
    if walker.lanes == 0:
        _stroll(town, actor, walker)
        if walker.stroll_s < 0 and not _plan_crossing(town, actor, walker):
            walker.stroll_s = _STROLL_S[0]
    elif walker.crossed_m > 0 or _is_safe(actors, actor, walker):
        _cross(town, world, actors, actor, walker)
    elif walker.stroll_s < -_PATIENCE_S:
        _begin_stroll(town, world, actor, walker, walker.point)


@routine
def _begin_stroll(town: Town, world: Record, actor: Record, walker: Record, point: int) -> None:
    walker.point, walker.step, walker.part = point, 2 * choice(world, 2) - 1, 0.0
    walker.lanes, walker.crossed_m, walker.turned_back = 0, 0.0, False
    walker.stroll_s = uniform(world, _STROLL_S[0], _STROLL_S[1])
    _stand_on_kerb(town, actor, walker)


@routine
def _stand_on_kerb(town: Town, actor: Record, walker: Record) -> None:
    point = town.points[walker.point]
    right_m = point.kerb * (point.half_width_m + KERB_OFFSET_M)
    ahead_m = walker.step * walker.part * town.lanes[point.lane].spacing_m
    actor.x = point.x + ahead_m * point.cos - right_m * point.sin
    actor.y = point.y + ahead_m * point.sin + right_m * point.cos
    actor.z, actor.cos, actor.sin = point.z, walker.step * point.cos, walker.step * point.sin
    actor.speed_mps = walker.pace_mps


@routine
def _stroll(town: Town, actor: Record, walker: Record) -> None:
    lane = town.lanes[town.points[walker.point].lane]
    walker.part += walker.pace_mps * DECISION_S / max(lane.spacing_m, 0.1)
    while walker.part >= 1:
        walker.part -= 1
        onward = walker.point + walker.step
        on_lane = lane.first_point <= onward <= lane.last_point
        if on_lane and town.points[onward].kerb == town.points[walker.point].kerb:
            walker.point = onward
        else:
            walker.step, walker.part = -walker.step, 0.0
    _stand_on_kerb(town, actor, walker)


@routine
def _plan_crossing(town: Town, actor: Record, walker: Record) -> bool:
    """Face the road and list its lanes, if there is a kerb on the far side to walk to."""
    point = town.points[walker.point]
    along_m = along_lane_m(town, walker.point)
    if min(along_m, town.lanes[point.lane].length_m - along_m) < _JUNCTION_CLEARANCE_M:
        return False
    cos, sin = point.kerb * point.sin, -point.kerb * point.cos
    lanes, at_m = 0, KERB_OFFSET_M + point.half_width_m
    while True:
        x, y = actor.x + at_m * cos, actor.y + at_m * sin
        index, outside_m = nearest_point(town, x, y, actor.z, Surface.DRIVING.value)
        if outside_m > 0.5 or (lanes and town.points[index].lane == point.lane):
            break
        point = town.points[index]
        if lanes == MAX_CROSSED_LANES or town.lanes[point.lane].junction >= 0:
            return False
        centre_m = (point.x - actor.x) * cos + (point.y - actor.y) * sin
        walker.lane_points[lanes], walker.lane_at_m[lanes] = index, centre_m
        lanes, at_m = lanes + 1, centre_m + point.half_width_m + 1.5
    if lanes == 0 or point.kerb * (cos * -point.sin + sin * point.cos) < 0.9:
        return False
    walker.lanes = lanes
    walker.width_m = walker.lane_at_m[lanes - 1] + point.half_width_m + KERB_OFFSET_M
    actor.cos, actor.sin, actor.speed_mps = cos, sin, 0.0
    return True


@routine
def _is_safe(actors: np.ndarray, actor: Record, walker: Record) -> bool:
    for other in actors:
        if other.kind != Kind.VEHICLE:
            continue
        speed_mps = other.speed_mps
        needs_m = 4 + speed_mps * (_EXPECTED_REACTION_S + speed_mps / (2 * _EXPECTED_BRAKING_MPS2))
        across_m, aside_m = in_frame(actor, other.x, other.y)
        if (
            abs(aside_m) < needs_m
            and abs(across_m - walker.width_m / 2) < (walker.width_m + abs(aside_m)) / 2
        ):
            approaching = in_frame(other, actor.x, actor.y)[0] > -other.half_length_m - 1
            if approaching:
                return False
    return True


@routine
def _cross(town: Town, world: Record, actors: np.ndarray, actor: Record, walker: Record) -> None:
    x, y = actor.x + actor.cos, actor.y + actor.sin  # A metre ahead.
    for index, other in enumerate(actors):
        if is_within(actor, other, 5.0) and other.kind == Kind.VEHICLE:
            forward_m, right_m = in_frame(other, x, y)
            room_m = max(abs(forward_m) - other.half_length_m, abs(right_m) - other.half_width_m)
            if room_m < 1.5 * _HALF_SIZE_M:
                actor.speed_mps = 0.0
                # Traffic moves on, but the ego may be waiting for this very walker.
                if index == EGO and other.speed_mps < 0.5 and not walker.turned_back:
                    actor.cos, actor.sin, walker.turned_back = -actor.cos, -actor.sin, True
                elif walker.stroll_s < -_GIVE_UP_S:
                    actor.kind = Kind.ABSENT.value
                return
    actor.speed_mps = walker.pace_mps
    walker.crossed_m += walker.pace_mps * DECISION_S * (-1 if walker.turned_back else 1)
    if walker.crossed_m >= walker.width_m:
        _begin_stroll(town, world, actor, walker, walker.lane_points[walker.lanes - 1])
    elif walker.crossed_m <= 0:
        _begin_stroll(town, world, actor, walker, walker.point)
