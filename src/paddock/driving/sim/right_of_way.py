"""Who may enter a junction.

A driver enters only when its signal allows it, there is room beyond, and no conflicting lane is
in use. Among those who wait, priority and then patience go first. So nobody waits inside a
junction for somebody who waits outside it, and there is no gridlock.
"""

from paddock.driving.maps.town import Command, Signal, Town
from paddock.driving.routes.course import Course
from paddock.driving.sim.lights import light_state
from paddock.driving.sim.occupancy import (
    Occupancy,
    Role,
    enter,
    enter_body,
    is_contested,
)
from paddock.driving.sim.state import DECISION_S
from paddock.driving.task.geometry import (
    along_lane_m,
    in_frame,
)
from paddock.driving.task.kernels import Record, routine
from paddock.driving.task.progress import route_of, signal_at
from paddock.driving.task.state import EGO, STANDING_MPS, Light, Rules

BRAKING_MPS2, FULL_BRAKING_MPS2 = 3.0, 8.0
# A driver who must give way ranks as one who has waited this much less.
_SIGN_HANDICAP_S, _LEFT_TURN_HANDICAP_S = 10.0, 3.0
# A car that is level with the merging ego goes first, so that they never both wait.
_MERGE_BEHIND_M = 0.7


@routine
def braking_m(speed_mps: float, braking_mps2: float) -> float:
    return speed_mps**2 / (2 * braking_mps2)


@routine
def _claim_range_m(speed_mps: float) -> float:
    """A driver asks for a junction just before it would have to start braking for it."""
    return braking_m(speed_mps, BRAKING_MPS2) + 0.8 * speed_mps + 3


@routine
def _rank(town: Town, rules: Rules, lane: int, waited_s: float) -> float:
    return (
        waited_s
        - _SIGN_HANDICAP_S * (signal_at(town, rules, lane) >= Signal.STOP)
        - _LEFT_TURN_HANDICAP_S * (town.lanes[lane].command == Command.LEFT)
    )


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
        may_go = light_state(town, world, entry.lane, now_s) == Light.GREEN
    else:
        may_go = signal != Signal.STOP or episode.stop_served
    committed = ego.speed_mps > 0.5 and braking_m(ego.speed_mps, FULL_BRAKING_MPS2) > room_m + 0.5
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

    # Just past a junction's edge, its waypoint is still on the lane before.
    last_entry = course.entries[max(episode.next_entry - 1, 0)]
    if 0 <= episode.progress_m - last_entry.at_m < 3:
        enter(occupancy, last_entry.lane, EGO, Role.CLAIM)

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
def may_enter(
    town: Town,
    rules: Rules,
    occupancy: Occupancy,
    world: Record,
    index: int,
    actor: Record,
    driver: Record,
    step: int,
    room_m: float,
    now_s: float,
) -> bool:
    lane = driver.path[step]
    signal = signal_at(town, rules, lane)
    if signal == Signal.LIGHT and light_state(town, world, lane, now_s) != Light.GREEN:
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
