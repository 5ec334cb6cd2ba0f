"""Other vehicles. They keep to lane centres, follow their leader, and take turns at junctions.

A driver enters a junction only when its signal allows it, there is room beyond, and no
conflicting lane is in use. Among those who wait, priority and then patience go first. So nobody
waits inside a junction for somebody who waits outside it, and there is no gridlock.
"""

import math

import numpy as np

from paddock.driving.maps.town import MIN_HALF_WIDTH_M, Command, Signal, Town
from paddock.driving.routes.course import Course
from paddock.driving.sim.chance import choice, uniform
from paddock.driving.sim.lights import light_state
from paddock.driving.sim.occupancy import (
    Occupancy,
    Role,
    count_bodies,
    enter,
    enter_body,
    find_leader,
    first_body,
    is_contested,
)
from paddock.driving.sim.state import DECISION_S, PATH_LANES
from paddock.driving.task.geometry import (
    along_lane_m,
    clip,
    in_frame,
    is_within,
    relative_heading,
)
from paddock.driving.task.kernels import Record, routine
from paddock.driving.task.progress import route_of, signal_at
from paddock.driving.task.state import EGO, STANDING_MPS, STEP_S, Kind, Light, Rules

_ACCELERATION_MPS2, _BRAKING_MPS2, _FIRM_BRAKING_MPS2, _FULL_BRAKING_MPS2 = 3.0, 3.0, 4.5, 8.0
_HEADWAY_S = 0.7
_STANDING_GAP_M = 2.0
_STOP_SHORT_M = 0.9
# A car that is level with the merging ego goes first, so that they never both wait.
_MERGE_BEHIND_M = 0.7
# A driver who must give way ranks as one who has waited this much less.
_SIGN_HANDICAP_S, _LEFT_TURN_HANDICAP_S = 10.0, 3.0
_TOW_AFTER_S = 100.0


@routine
def _braking_m(speed_mps: float, braking_mps2: float) -> float:
    return speed_mps**2 / (2 * braking_mps2)


@routine
def _approach_speed(room_m: float, final_mps: float) -> float:
    return math.sqrt(max(final_mps**2 + 2 * _BRAKING_MPS2 * room_m, 0.0))


@routine
def _free_speed(driver: Record, point: Record) -> float:
    return min(driver.pace * point.speed_limit_mps, point.pace_mps)


@routine
def _claim_range_m(speed_mps: float) -> float:
    """A driver asks for a junction just before it would have to start braking for it."""
    return _braking_m(speed_mps, _BRAKING_MPS2) + 0.8 * speed_mps + 3


@routine
def _rank(town: Town, rules: Rules, lane: int, waited_s: float) -> float:
    return (
        waited_s
        - _SIGN_HANDICAP_S * (signal_at(town, rules, lane) >= Signal.STOP)
        - _LEFT_TURN_HANDICAP_S * (town.lanes[lane].command == Command.LEFT)
    )


@routine
def _is_gated(lane: Record) -> bool:
    return lane.conflict_count > 0 or lane.signal != Signal.NONE


@routine
def enter_vehicle(
    town: Town, rules: Rules, occupancy: Occupancy, index: int, actor: Record, driver: Record
) -> None:
    enter_body(occupancy, driver.path[0], index, actor, driver.along_m, driver.held)
    for step in range(1, driver.admitted + 1):
        enter(occupancy, driver.path[step], index, Role.CLAIM)
    if driver.asking >= 0:
        request = enter(occupancy, driver.asking, index, Role.REQUEST)
        request.rank = _rank(town, rules, driver.asking, driver.waited_s)


@routine
def enter_ego(
    town: Town,
    course: Course,
    rules: Rules,
    occupancy: Occupancy,
    world: Record,
    episode: Record,
    ego: Record,
    now_s: float,
) -> None:
    """Traffic reads the ego's route as drivers read an indicator, and treats it as one of them."""
    route, entry = route_of(course, episode), course.entries[episode.next_entry]
    if abs(episode.offset_m) > 3:
        return
    room_m = entry.at_m - episode.progress_m - ego.half_length_m
    signal = signal_at(town, rules, entry.lane)
    if signal == Signal.LIGHT:
        may_go = light_state(town, entry.lane, now_s) == Light.GREEN
    else:
        may_go = signal != Signal.STOP or episode.stop_served
    committed = ego.speed_mps > 0.5 and _braking_m(ego.speed_mps, _FULL_BRAKING_MPS2) > room_m + 0.5
    has_priority = may_go and signal < Signal.STOP
    claims = committed or (
        has_priority and ego.speed_mps > 1 and room_m < _claim_range_m(ego.speed_mps)
    )
    asks = may_go and not claims and room_m < 4
    world.ego_waited_s = world.ego_waited_s + DECISION_S if asks else 0.0
    if claims:
        enter(occupancy, entry.lane, EGO, Role.CLAIM)
    elif asks:
        enter(occupancy, entry.lane, EGO, Role.REQUEST).rank = _rank(
            town, rules, entry.lane, world.ego_waited_s
        )

    # Before a lane change it also takes its place in the lane that it will join.
    merge_in_m = route[episode.passed_m].merge_in_m
    for later in range(2 if merge_in_m else 1):
        point = route[episode.passed_m + later * merge_in_m].point
        lane = town.lanes[town.points[point].lane]
        point -= int(later * merge_in_m / lane.spacing_m)
        if point >= lane.first_point:
            along_m = along_lane_m(town, point) + in_frame(town.points[point], ego.x, ego.y)[0]
            along_m -= later * _MERGE_BEHIND_M
            enter_body(occupancy, town.points[point].lane, EGO, ego, along_m, not claims)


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
    behind_m = 8 + _braking_m(point.speed_limit_mps, _FULL_BRAKING_MPS2)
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

    driver.path[0] = point.lane
    for step in range(1, PATH_LANES):
        driver.path[step] = _next_lane(town, world, driver.path[step - 1])
    driver.along_m, driver.pace = along_m, uniform(world, 0.65, 0.95)
    driver.admitted, driver.asking, driver.waited_s, driver.standing_s = 0, -1, 0.0, 0.0
    driver.acceleration_mps2, driver.held, driver.stop_served = 0.0, True, False
    actor.kind = Kind.VEHICLE.value
    actor.half_length_m = uniform(world, 1.9, 2.6)
    actor.half_width_m = 0.55 + 0.19 * actor.half_length_m
    actor.speed_mps = min(_free_speed(driver, point), _approach_speed(room_m / 2 - 5, 0.0))
    _pose(town, actor, driver)
    enter_body(occupancy, point.lane, index, actor, along_m, True)
    return True


@routine
def _next_lane(town: Town, world: Record, lane_index: int) -> int:
    if lane_index < 0 or town.lanes[lane_index].successor_count == 0:
        return -1
    lane = town.lanes[lane_index]
    return town.successors[lane.first_successor + choice(world, lane.successor_count)]


@routine
def _pose(town: Town, actor: Record, driver: Record) -> Record:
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
def decide(
    town: Town,
    rules: Rules,
    occupancy: Occupancy,
    actors: np.ndarray,
    index: int,
    driver: Record,
    now_s: float,
) -> None:
    """Choose one vehicle's acceleration."""
    actor = actors[index]
    speed_mps, lane = actor.speed_mps, town.lanes[driver.path[0]]
    range_m = _braking_m(speed_mps, _BRAKING_MPS2) + 1.2 * speed_mps + 12
    tail_m, leader_mps, leader_held = find_leader(town, occupancy, index, driver, range_m + 15)
    keep_m = actor.half_length_m + _HEADWAY_S * speed_mps
    if speed_mps == 0 and leader_mps == 0 and tail_m < keep_m + _STANDING_GAP_M:  # In a queue.
        driver.admitted, driver.asking, driver.held, driver.acceleration_mps2 = 0, -1, True, 0.0
        return
    point = town.points[lane.first_point + int(driver.along_m / lane.spacing_m)]
    target_mps = min(
        _free_speed(driver, point), _approach_speed(tail_m - keep_m - _STANDING_GAP_M, leader_mps)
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
            too_late = step <= was_admitted and _braking_m(speed_mps, _FIRM_BRAKING_MPS2) > room_m
            # A leader that stays short of the far side would leave this one in the junction.
            queued = tail_m < start_m and leader_held
            no_exit = leader_mps < 2 and tail_m < start_m + lane.length_m + 2 * actor.half_length_m
            if not too_late and (
                queued
                or no_exit
                or not _may_enter(town, rules, occupancy, index, actor, driver, step, room_m, now_s)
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
    driver.acceleration_mps2 = clip(wanted_mps2, -_FULL_BRAKING_MPS2, _ACCELERATION_MPS2)
    driver.waited_s = driver.waited_s + DECISION_S if driver.asking >= 0 else 0.0


@routine
def _may_enter(
    town: Town,
    rules: Rules,
    occupancy: Occupancy,
    index: int,
    actor: Record,
    driver: Record,
    step: int,
    room_m: float,
    now_s: float,
) -> bool:
    lane = driver.path[step]
    signal = signal_at(town, rules, lane)
    if signal == Signal.LIGHT and light_state(town, lane, now_s) != Light.GREEN:
        return False
    if signal == Signal.STOP:
        driver.stop_served |= actor.speed_mps < STANDING_MPS and room_m < 2
        if not driver.stop_served:
            return False
    rank = _rank(town, rules, lane, driver.waited_s)
    if room_m > _claim_range_m(actor.speed_mps) or is_contested(town, occupancy, lane, index, rank):
        driver.asking = lane
        return False
    return True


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
        and _pose(town, actor, driver).half_width_m < MIN_HALF_WIDTH_M
        and driver.path[1] < 0
    ):
        actor.kind = Kind.ABSENT.value
