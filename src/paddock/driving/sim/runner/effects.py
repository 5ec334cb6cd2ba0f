"""What a scenario does to the background traffic, of either kind."""

from paddock.driving.maps.town import Town
from paddock.driving.routes.course import SECOND_PHASE_S, Course
from paddock.driving.sim.runner.background import (
    ALONG_COS,
    APART_M,
    IN_LANE_M,
    Traffic,
    is_free,
    is_street,
)
from paddock.driving.sim.runner.scripted import WorldState
from paddock.driving.sim.traffic import place_vehicle
from paddock.driving.task.kernels import Record, routine
from paddock.driving.task.progress import route_of
from paddock.driving.task.state import Kind

_JUST_AHEAD_M, _QUEUE_M = 6.0, 20.0
_REMOVED_WITHIN_M, _HALTED_WITHIN_M = 20.0, 30.0


@routine
def is_in_main_phase(scenario: Record, running: Record) -> bool:
    if scenario.has_second_phase:
        return running.is_cued and running.cued_s >= SECOND_PHASE_S
    return running.is_triggered


@routine
def direct_traffic(
    town: Town, course: Course, sim: WorldState, traffic: Traffic, running: Record
) -> None:
    scenario, progress_m = course.scenarios[running.scenario], sim.episode.progress_m
    for car, driver in enumerate(traffic.cars):
        actor = sim.actors[1 + car]
        if actor.kind == Kind.ABSENT:
            continue
        ahead_m, right_m, cos = traffic.seen[car, 0], traffic.seen[car, 1], traffic.seen[car, 2]
        is_alike = cos > ALONG_COS
        is_in_lane = is_alike and abs(right_m) < IN_LANE_M
        # A queue behind an obstacle could keep the ego from ever reaching the trigger.
        queue_m = scenario.trigger_m - _QUEUE_M * (actor.speed_mps == 0)
        is_due = running.is_triggered or (scenario.junction < 0 and progress_m + ahead_m > queue_m)
        if is_due and is_in_lane and _JUST_AHEAD_M < ahead_m < scenario.room_m - progress_m:
            _move_beyond(town, course, sim, actor, driver, scenario.room_m)
            traffic.seen[car, 0] = scenario.room_m - progress_m
            continue
        if not running.is_triggered:
            continue
        is_removed = scenario.empties_lane and is_in_lane
        for lane in course.cleared_lanes[
            scenario.first_lane : scenario.first_lane + scenario.lane_count
        ]:
            is_removed |= lane == driver.path[0]
        is_stopped = is_alike and (scenario.stops_ahead if ahead_m > 0 else scenario.stops_behind)
        if scenario.holds and not is_alike and driver.path[1] >= 0:
            is_stopped |= town.lanes[driver.path[1]].junction == scenario.junction
        if scenario.stops_oncoming and running.is_cued and cos < -ALONG_COS:
            away_m = abs(complex(actor.x - scenario.cue_point[0], actor.y - scenario.cue_point[1]))
            is_removed, is_stopped = (
                is_removed or away_m < _REMOVED_WITHIN_M,
                away_m < _HALTED_WITHIN_M,
            )
        if is_removed:
            actor.kind = Kind.ABSENT.value
        elif is_stopped:
            driver.cap_mps = 0.0
        elif is_in_main_phase(scenario, running):
            driver.cap_mps = min(driver.cap_mps, scenario.top_mps)


@routine
def _move_beyond(
    town: Town, course: Course, sim: WorldState, actor: Record, driver: Record, at_m: float
) -> None:
    """Where there is no street or no room, it leaves."""
    actor.kind, route = Kind.ABSENT.value, route_of(course, sim.episode)
    for place in range(2):
        index = int(at_m + 2 + place * APART_M)
        if (
            index < len(route)
            and is_street(town, route[index].point)
            and is_free(sim, route[index], APART_M / 2)
        ):
            place_vehicle(town, sim.world, actor, driver, route[index].point)
            return
