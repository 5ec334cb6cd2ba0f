"""Other vehicles. They keep to lane centres, follow their leader, and take turns at junctions."""

import math

import numpy as np

from paddock.driving.maps.town import MIN_HALF_WIDTH_M, Command, Signal, Town
from paddock.driving.sim.occupancy import (
    Occupancy,
    Role,
    count_bodies,
    enter,
    enter_body,
    find_leader,
    first_body,
)
from paddock.driving.sim.random import choice, uniform
from paddock.driving.sim.right_of_way import BRAKING_MPS2, FULL_BRAKING_MPS2, braking_m, may_enter
from paddock.driving.sim.state import DECISION_S, PATH_LANES
from paddock.driving.task.geometry import (
    along_lane_m,
    clip,
    in_frame,
    is_within,
    relative_heading,
)
from paddock.driving.task.kernels import Record, routine
from paddock.driving.task.state import EGO, STEP_S, Kind, Lamp, Rules

_ACCELERATION_MPS2, _FIRM_BRAKING_MPS2 = 3.0, 4.5
_HEADWAY_S = 0.7
_STANDING_GAP_M = 2.0
_STOP_SHORT_M = 0.9
_TOW_AFTER_S = 100.0
_INDICATE_M, _BRAKE_LAMP_MPS2 = 20.0, -0.5


@routine
def _approach_speed(room_m: float, final_mps: float) -> float:
    return math.sqrt(max(final_mps**2 + 2 * BRAKING_MPS2 * room_m, 0.0))


@routine
def _free_speed(driver: Record, point: Record) -> float:
    wanted_mps = driver.pace * point.speed_limit_mps
    # One who speeds still slows down for curves.
    is_speeding = driver.pace > 1 and point.pace_mps > 0.99 * point.speed_limit_mps
    return wanted_mps if is_speeding else min(wanted_mps, point.pace_mps)


@routine
def _is_gated(lane: Record) -> bool:
    return lane.conflict_count > 0 or lane.signal != Signal.NONE


@routine
def spawn_vehicle(
    town: Town,
    occupancy: Occupancy,
    world: Record,
    index: int,
    actor: Record,
    driver: Record,
    point_index: int,
    crowd: int,
) -> bool:
    """Appear at a point, slowly enough to stop for whatever comes next.

    Not if there is no room, or if the lane holds `crowd` bodies plus one for each 100 m.
    """
    point = town.points[point_index]
    along_m = along_lane_m(town, point_index)
    room_m = town.lanes[point.lane].length_m - along_m
    # Lanes before this one are not searched for followers, so keep away from its start.
    behind_m = 8 + braking_m(point.speed_limit_mps, FULL_BRAKING_MPS2)
    if room_m < 6 or along_m < behind_m:
        return False
    # Without this, every vehicle would end up in the one queue that drains slowest.
    if count_bodies(occupancy, point.lane) >= crowd + town.lanes[point.lane].length_m / 100:
        return False
    if first_body(occupancy, point.lane, index, along_m - behind_m, along_m + 9):
        return False
    leader = first_body(occupancy, point.lane, index, along_m, math.inf)
    if leader > 0:
        room_m = occupancy.entries[leader].along_m - along_m

    place_vehicle(town, world, actor, driver, point_index)
    actor.speed_mps = min(_free_speed(driver, point), _approach_speed(room_m / 2 - 5, 0.0))
    enter_body(occupancy, point.lane, index, actor, along_m, True)
    return True


@routine
def place_vehicle(town: Town, world: Record, actor: Record, driver: Record, point: int) -> None:
    """A new car, standing at a point, with a random way ahead of it."""
    driver.path[0] = town.points[point].lane
    for step in range(1, PATH_LANES):
        driver.path[step] = _next_lane(town, world, driver.path[step - 1])
    driver.cap_mps = math.inf
    driver.along_m, driver.pace = along_lane_m(town, point), uniform(world, 0.65, 0.95)
    driver.admitted, driver.asking, driver.waited_s, driver.standing_s = 0, -1, 0.0, 0.0
    driver.acceleration_mps2, driver.held, driver.stop_served = 0.0, True, False
    actor.kind, actor.speed_mps = Kind.VEHICLE.value, 0.0
    choose_size(world, actor)
    pose(town, actor, driver)


@routine
def choose_size(world: Record, car: Record) -> None:
    car.half_length_m = uniform(world, 1.9, 2.6)
    car.half_width_m = 0.55 + 0.19 * car.half_length_m


@routine
def _next_lane(town: Town, world: Record, lane_index: int) -> int:
    if lane_index < 0 or town.lanes[lane_index].successor_count == 0:
        return -1
    lane = town.lanes[lane_index]
    return town.successors[lane.first_successor + choice(world, lane.successor_count)]


@routine
def pose(town: Town, actor: Record, driver: Record) -> Record:
    """Put the actor where its driver is. Returns the point behind it."""
    lane = town.lanes[driver.path[0]]
    place = driver.along_m / lane.spacing_m
    index = min(lane.first_point + int(place), lane.last_point - 1)
    behind, ahead = town.points[index], town.points[index + 1]
    part = place - (index - lane.first_point)
    actor.x, actor.y = (
        behind.x + part * (ahead.x - behind.x),
        behind.y + part * (ahead.y - behind.y),
    )
    actor.cos = behind.cos + part * (ahead.cos - behind.cos)
    actor.sin = behind.sin + part * (ahead.sin - behind.sin)
    actor.z = behind.z
    return behind


@routine
def lamps_of(town: Town, actor: Record, driver: Record) -> int:
    lane = town.lanes[driver.path[0]]
    if lane.junction < 0 and driver.path[1] >= 0 and lane.length_m - driver.along_m < _INDICATE_M:
        lane = town.lanes[driver.path[1]]
    brakes = actor.speed_mps == 0 or driver.acceleration_mps2 < _BRAKE_LAMP_MPS2
    return (
        Lamp.LEFT.value * (lane.command == Command.LEFT)
        + Lamp.RIGHT.value * (lane.command == Command.RIGHT)
        + Lamp.BRAKE.value * brakes
    )


@routine
def decide(
    town: Town,
    rules: Rules,
    occupancy: Occupancy,
    world: Record,
    actors: np.ndarray,
    index: int,
    driver: Record,
    now_s: float,
) -> None:
    """Choose one vehicle's acceleration."""
    actor = actors[index]
    speed_mps, lane = actor.speed_mps, town.lanes[driver.path[0]]
    range_m = braking_m(speed_mps, BRAKING_MPS2) + 1.2 * speed_mps + 12
    tail_m, leader_mps, leader_held = find_leader(town, occupancy, index, driver, range_m + 15)
    keep_m = actor.half_length_m + max(_HEADWAY_S * speed_mps, driver.extra_gap_m)
    if speed_mps == 0 and leader_mps == 0 and tail_m < keep_m + _STANDING_GAP_M:  # In a queue.
        driver.admitted, driver.asking, driver.held, driver.acceleration_mps2 = 0, -1, True, 0.0
        return
    point = town.points[lane.first_point + int(driver.along_m / lane.spacing_m)]
    target_mps = min(
        _free_speed(driver, point),
        _approach_speed(tail_m - keep_m - _STANDING_GAP_M, leader_mps),
        driver.cap_mps,
    )
    if tail_m < actor.half_length_m + 1:  # The ego is alongside and wants in: drop back.
        target_mps = min(target_mps, 0.6 * leader_mps)
    if is_within(actor, actors[EGO], range_m):
        ego_m, ego_mps = _ego_on_path(town, actor, driver, actors[EGO], range_m)
        target_mps = min(target_mps, _approach_speed(ego_m - keep_m - 0.5, ego_mps))

    was_admitted, driver.admitted, driver.asking, driver.held = driver.admitted, 0, -1, False
    start_m = lane.length_m - driver.along_m
    for step in range(1, PATH_LANES):
        if start_m > range_m or driver.path[step] < 0:
            break
        lane, room_m = town.lanes[driver.path[step]], start_m - actor.half_length_m
        if _is_gated(lane):
            too_late = step <= was_admitted and braking_m(speed_mps, _FIRM_BRAKING_MPS2) > room_m
            # A leader that stays short of the far side would leave this one in the junction.
            queued = tail_m < start_m and leader_held
            no_exit = leader_mps < 2 and tail_m < start_m + lane.length_m + 2 * actor.half_length_m
            if not too_late and (
                queued
                or no_exit
                or not may_enter(
                    town, rules, occupancy, world, index, actor, driver, step, room_m, now_s
                )
            ):
                driver.held = True
                room_m -= _STOP_SHORT_M + DECISION_S * speed_mps
                target_mps = min(target_mps, _approach_speed(room_m, 0.0))
                break
            if step > was_admitted:
                enter(occupancy, driver.path[step], index, Role.CLAIM)
        driver.admitted = step
        pace_mps = _free_speed(driver, town.points[lane.first_point])
        target_mps = min(target_mps, _approach_speed(start_m * 0.7, pace_mps))
        start_m += lane.length_m

    # Aiming below zero brings it to a true stop, instead of ever closer to one.
    wanted_mps2 = ((target_mps if target_mps > 0.3 else -0.1) - speed_mps) / DECISION_S
    driver.acceleration_mps2 = clip(wanted_mps2, -FULL_BRAKING_MPS2, _ACCELERATION_MPS2)
    driver.waited_s = driver.waited_s + DECISION_S if driver.asking >= 0 else 0.0


@routine
def _ego_on_path(
    town: Town, actor: Record, driver: Record, ego: Record, range_m: float
) -> tuple[float, float]:
    """The ego need not keep to a lane, so look for its box. Returns its distance and speed."""
    if in_frame(actor, ego.x, ego.y)[0] < 0:
        return math.inf, 0.0
    margin_m = actor.half_width_m + 0.35
    step, lane_start_m, ahead_m = 0, -driver.along_m, actor.half_length_m
    while ahead_m < range_m and step < PATH_LANES and driver.path[step] >= 0:
        lane = town.lanes[driver.path[step]]
        if ahead_m - lane_start_m > lane.length_m:
            step, lane_start_m = step + 1, lane_start_m + lane.length_m
            continue
        point = town.points[lane.first_point + int((ahead_m - lane_start_m) / lane.spacing_m)]
        forward_m, right_m = in_frame(ego, point.x, point.y)
        outside_m = (
            max(abs(forward_m) - ego.half_length_m, abs(right_m) - ego.half_width_m) - margin_m
        )
        if outside_m < 0 and is_within(ego, point, 10.0):
            return ahead_m, max(ego.speed_mps * relative_heading(ego, point)[0], 0.0)
        ahead_m += max(outside_m, 0.5)  # No point nearer than this can touch the box.
    return math.inf, 0.0


@routine
def move_vehicle(
    town: Town, world: Record, actor: Record, driver: Record, needs_pose: bool
) -> None:
    actor.speed_mps = max(actor.speed_mps + driver.acceleration_mps2 * STEP_S, 0.0)
    if actor.speed_mps == 0:
        driver.standing_s += STEP_S
        if driver.standing_s > _TOW_AFTER_S:
            actor.kind = Kind.ABSENT.value
            world.towed += 1
        return
    driver.standing_s = 0.0
    driver.along_m += actor.speed_mps * STEP_S
    while driver.along_m >= town.lanes[driver.path[0]].length_m:
        driver.along_m -= town.lanes[driver.path[0]].length_m
        for step in range(PATH_LANES - 1):
            driver.path[step] = driver.path[step + 1]
        driver.path[PATH_LANES - 1] = _next_lane(town, world, driver.path[PATH_LANES - 1])
        driver.admitted, driver.stop_served = max(driver.admitted - 1, 0), False
        if driver.path[0] < 0:
            actor.kind = Kind.ABSENT.value
            return
    # Traffic does not change lanes, so it leaves the scene where its lane runs out.
    if (
        needs_pose
        and pose(town, actor, driver).half_width_m < MIN_HALF_WIDTH_M
        and driver.path[1] < 0
    ):
        actor.kind = Kind.ABSENT.value
