"""Run a route's scenarios, one after another, by directing the traffic and a few spare actors."""

import math

import numpy as np

from paddock.driving.maps.town import Surface, Town
from paddock.driving.routes.course import Course, Script
from paddock.driving.sim.lights import light_state
from paddock.driving.sim.occupancy import Occupancy, enter_body
from paddock.driving.sim.random import choice, uniform
from paddock.driving.sim.state import BLOCKER, CROSSER, DECISION_S, SPARE_VEHICLES, Manner
from paddock.driving.sim.traffic import choose_path, spawn_vehicle
from paddock.driving.task.geometry import along_lane_m, in_frame, is_within, nearest_point
from paddock.driving.task.kernels import Record, routine
from paddock.driving.task.observation import sight
from paddock.driving.task.progress import route_of
from paddock.driving.task.state import EGO, SIGHT_M, Kind, Light, Rules

# A scenario lasts from this far before its scene to this far past it.
_PREPARE_M, _OVER_M = 80.0, 20.0
_JOLTS, _JOLT_EVERY_M, _JOLT_S, _JOLT = 3, 10.0, 0.7, (0.1, 0.2)
_LEAD_BEFORE_M, _LEAD_PACE, _HARD_BRAKE_S = 15, 0.6, 6.0
_WALKER_MPS, _CYCLIST_MPS = 2.0, 3.0
_CROSSER_NOTICE_S, _CROSSER_NOTICE_M, _CROSSER_PATIENCE_S = 0.7, 8.0, 20.0
_WIDEST_ROAD_M = 20.0
_FLOW_NOTICE_S, _FLOW_S, _RUNNER_NOTICE_S = 3.0, 6.0, 2.0
_ANY_CROWD = 100


@routine
def direct(
    town: Town,
    course: Course,
    rules: Rules,
    occupancy: Occupancy,
    world: Record,
    episode: Record,
    actors: np.ndarray,
    cars: np.ndarray,
    now_s: float,
) -> None:
    """Called before the drivers decide. What it asks of them holds for that one decision."""
    for car in cars:
        car.manner, car.cap_mps = Manner.LAWFUL.value, math.inf
    _move_on(course, world, episode)
    scenario, route = course.scenarios[world.scenario], route_of(course, episode)
    if episode.progress_m > scenario.scene_m - _PREPARE_M:
        if scenario.script == Script.ControlLoss:
            _lose_control(scenario, world, episode)
        elif scenario.script == Script.HardBreakRoute:
            _brake_ahead(town, route, occupancy, scenario, world, episode, actors, cars)
        elif scenario.rival_lane < 0:
            _cross_ahead(town, route, scenario, world, episode, actors)
        elif rules.signals:
            _contest_junction(town, occupancy, scenario, world, episode, actors, cars, now_s)
    if actors[CROSSER].kind != Kind.ABSENT and world.crossing_mps > 0:
        _steer_crosser(town, occupancy, world, actors)


@routine
def direct_without_drivers(
    town: Town,
    course: Course,
    occupancy: Occupancy,
    world: Record,
    episode: Record,
    actors: np.ndarray,
) -> None:
    """As `direct`, for the `SCRIPTS_WITHOUT_DRIVERS` alone."""
    _move_on(course, world, episode)
    scenario = course.scenarios[world.scenario]
    if episode.progress_m > scenario.scene_m - _PREPARE_M:
        if scenario.script == Script.ControlLoss:
            _lose_control(scenario, world, episode)
        elif scenario.script == Script.DynamicObjectCrossing:
            _cross_ahead(town, route_of(course, episode), scenario, world, episode, actors)
    if actors[CROSSER].kind != Kind.ABSENT and world.crossing_mps > 0:
        _steer_crosser(town, occupancy, world, actors)


@routine
def _move_on(course: Course, world: Record, episode: Record) -> None:
    world.jolt = 0.0
    while episode.progress_m > course.scenarios[world.scenario].scene_m + _OVER_M:
        world.scenario += 1
        world.cues, world.script_s, world.runner = 0, 0.0, 0


@routine
def _lose_control(scenario: Record, world: Record, episode: Record) -> None:
    """The steering is pulled to one side and the other, as on a patch of oil."""
    if world.cues < _JOLTS and episode.progress_m > scenario.trigger_m + world.cues * _JOLT_EVERY_M:
        world.cues, world.script_s = world.cues + 1, 0.0
        world.pull = (2 * choice(world, 2) - 1) * uniform(world, _JOLT[0], _JOLT[1])
    if world.cues > 0 and world.script_s < _JOLT_S:
        world.jolt = world.pull
        world.script_s += DECISION_S


@routine
def _call_up(
    town: Town,
    occupancy: Occupancy,
    world: Record,
    actors: np.ndarray,
    cars: np.ndarray,
    point: int,
) -> None:
    """Put a spare vehicle at a point, if one is free and there is room."""
    for car in range(len(cars) - SPARE_VEHICLES, len(cars)):
        actor = actors[1 + car]
        if actor.kind == Kind.ABSENT or not is_within(actor, actors[EGO], _PREPARE_M + SIGHT_M / 2):
            if actor.kind == Kind.ABSENT:
                spawn_vehicle(town, occupancy, world, 1 + car, actor, cars[car], point, _ANY_CROWD)
            else:  # It is still listed on its lane, so it can come back only at the next decision.
                actor.kind = Kind.ABSENT.value
            return


@routine
def _brake_ahead(
    town: Town,
    route: np.ndarray,
    occupancy: Occupancy,
    scenario: Record,
    world: Record,
    episode: Record,
    actors: np.ndarray,
    cars: np.ndarray,
) -> None:
    """The ego catches up with a slow vehicle, and then all ahead of it brake hard."""
    is_triggered, has_lead = episode.progress_m > scenario.trigger_m, False
    world.script_s += DECISION_S * is_triggered
    if world.script_s > _HARD_BRAKE_S:
        return
    for car in range(len(cars)):
        actor = actors[1 + car]
        if actor.kind == Kind.VEHICLE and is_within(actor, actors[EGO], _PREPARE_M):
            ahead_m, right_m, cos, _ = sight(route, episode, actor)
            if ahead_m > 0 and abs(right_m) < 2 and cos > 0.7:
                cars[car].cap_mps = 0.0 if is_triggered else _LEAD_PACE * episode.speed_limit_mps
                has_lead = True
    if not (has_lead or is_triggered):
        # Nothing can appear just behind a junction, so each try is a little farther on.
        start_m = max(scenario.trigger_m - _LEAD_BEFORE_M, episode.progress_m + _LEAD_BEFORE_M)
        start_m = min(start_m + 4 * (world.cues % 8), episode.length_m)
        _call_up(town, occupancy, world, actors, cars, route[int(start_m)].point)
        world.cues += 1


@routine
def _place(actor: Record, kind: Kind, spot: Record, ahead_m: float, right_m: float) -> None:
    """Standing beside a waypoint, and facing it."""
    actor.kind, actor.speed_mps, actor.z = kind.value, 0.0, spot.z
    actor.x = spot.x + ahead_m * spot.cos - right_m * spot.sin
    actor.y = spot.y + ahead_m * spot.sin + right_m * spot.cos
    side = math.copysign(1.0, right_m)
    actor.cos, actor.sin = side * spot.sin, -side * spot.cos


@routine
def _road_edge_m(town: Town, spot: Record, side: int) -> float:
    edge_m = 1.0
    while edge_m < _WIDEST_ROAD_M:
        x, y = spot.x - side * edge_m * spot.sin, spot.y + side * edge_m * spot.cos
        if nearest_point(town, x, y, spot.z, Surface.DRIVING.value)[1] > 0.1:
            break
        edge_m += 0.25
    return edge_m


@routine
def _cross_ahead(
    town: Town,
    route: np.ndarray,
    scenario: Record,
    world: Record,
    episode: Record,
    actors: np.ndarray,
) -> None:
    """A walker behind a box, or a cyclist after a turn, sets off just in time to meet the ego."""
    crosser, ego, spot = actors[CROSSER], actors[EGO], route[int(scenario.scene_m)]
    is_walker = scenario.script == Script.DynamicObjectCrossing
    if world.cues == 0:
        world.cues, world.crossing_mps, world.crossing_s = 1, 0.0, 0.0
        crosser.half_length_m, crosser.half_width_m = 0.3 if is_walker else 0.9, 0.3
        edge_m = _road_edge_m(town, spot, scenario.side) + 0.7
        kind = Kind.WALKER if is_walker else Kind.VEHICLE
        _place(crosser, kind, spot, 0.0, scenario.side * (edge_m + crosser.half_length_m))
        if is_walker:
            actors[BLOCKER].half_length_m = actors[BLOCKER].half_width_m = 0.5
            _place(actors[BLOCKER], Kind.STATIC, spot, -1.5, scenario.side * (edge_m + 0.5))
    elif world.cues == 1:
        pace_mps = _WALKER_MPS if is_walker else _CYCLIST_MPS
        walk_s = in_frame(crosser, spot.x, spot.y)[0] / pace_mps
        gap_m = scenario.scene_m - episode.progress_m - ego.half_length_m
        if gap_m < max(ego.speed_mps * (walk_s + _CROSSER_NOTICE_S), _CROSSER_NOTICE_M):
            world.cues, world.crossing_mps = 2, pace_mps


@routine
def _steer_crosser(town: Town, occupancy: Occupancy, world: Record, actors: np.ndarray) -> None:
    """Straight over. It walks into nobody's side, and leaves once it is across."""
    crosser = actors[CROSSER]
    reach_m = crosser.half_length_m + world.crossing_mps * DECISION_S
    x, y = crosser.x + reach_m * crosser.cos, crosser.y + reach_m * crosser.sin
    crosser.speed_mps = world.crossing_mps
    for other in actors[:CROSSER]:
        if other.kind == Kind.VEHICLE and is_within(crosser, other, 8.0):
            ahead_m, right_m = in_frame(other, x, y)
            if max(abs(ahead_m) - other.half_length_m, abs(right_m) - other.half_width_m) < 0.4:
                crosser.speed_mps = 0.0
    point, outside_m = nearest_point(town, x, y, crosser.z, Surface.DRIVING.value)
    world.crossing_s += DECISION_S
    if (outside_m > 2.5 and world.crossing_s > 1) or world.crossing_s > _CROSSER_PATIENCE_S:
        crosser.kind = Kind.ABSENT.value
    elif outside_m < 1 and crosser.speed_mps > 0:
        lane, index = town.points[point].lane, len(actors) + CROSSER
        enter_body(occupancy, lane, index, crosser, along_lane_m(town, point), True).speed_mps = 0


@routine
def _contest_junction(
    town: Town,
    occupancy: Occupancy,
    scenario: Record,
    world: Record,
    episode: Record,
    actors: np.ndarray,
    cars: np.ndarray,
    now_s: float,
) -> None:
    """Rivals gather at their red light. When the ego comes on green, all or one of them go."""
    runs_red = scenario.script == Script.OppositeVehicleRunningRedLight
    approach, ego = town.points[scenario.source_point].lane, actors[EGO]
    gap_m = scenario.scene_m - episode.progress_m - ego.half_length_m
    is_near = gap_m < 3 + ego.speed_mps * (_RUNNER_NOTICE_S if runs_red else _FLOW_NOTICE_S)
    if world.script_s > 0 or (
        is_near and light_state(town, scenario.own_lane, now_s) == Light.GREEN
    ):
        world.script_s += DECISION_S

    waiting, foremost = 0, 0
    for car in range(len(cars)):
        driver = cars[car]
        if actors[1 + car].kind == Kind.VEHICLE and driver.path[0] == approach:
            waiting += 1
            if driver.path[1] != scenario.rival_lane and driver.admitted == 0:
                driver.path[1], driver.asking = scenario.rival_lane, -1
                choose_path(town, world, driver, 2)
            if foremost == 0 or driver.along_m > cars[foremost - 1].along_m:
                foremost = 1 + car
            if not runs_red and 0 < world.script_s < _FLOW_S:
                driver.manner = Manner.PUSHY.value
    if world.script_s == 0 and waiting < (1 if runs_red else SPARE_VEHICLES):
        _call_up(town, occupancy, world, actors, cars, scenario.source_point)
    if runs_red and world.script_s > 0:
        world.runner = world.runner or foremost
        if world.runner and cars[world.runner - 1].path[0] in (approach, scenario.rival_lane):
            cars[world.runner - 1].manner = Manner.RECKLESS.value
