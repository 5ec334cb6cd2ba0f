"""Before each step: set up, trigger and end scenarios, and move their actors."""

import math
from typing import NamedTuple

import numpy as np

from paddock.driving.maps.town import Town
from paddock.driving.routes.course import LIGHT_STAGE_S, SET_UP_M, Course
from paddock.driving.sim.ego import place_car
from paddock.driving.sim.random import choice, uniform
from paddock.driving.sim.runner import scripted
from paddock.driving.sim.runner.background import (
    APART_M,
    MOST_LANES,
    ONCOMING_APART_M,
    Traffic,
    keep_background,
    locate_cars,
)
from paddock.driving.sim.runner.effects import direct_traffic, is_in_main_phase
from paddock.driving.sim.runner.scripted import WorldState
from paddock.driving.sim.state import DECIDE_EVERY, Worlds
from paddock.driving.sim.traffic import lamps_of
from paddock.driving.task.geometry import in_frame
from paddock.driving.task.kernels import Record, kernel, routine
from paddock.driving.task.progress import enter_route, route_of
from paddock.driving.task.state import EGO, STEP_S, Event, Kind, Outcome

_TIMEOUT_S = 240.0
_PASSED_M = 50.0
# Over debris, the mean and the deviation of what is added to the steering and to the throttle.
_DEBRIS_M, _STEER_JOLT, _THROTTLE_JOLT = 2.0, (0.055, 0.015), (0.03, 0.01)


class Runner(NamedTuple):
    town: Town
    course: Course
    state: Worlds
    keeps_background: bool
    # Scratch space. Only as many cars are directed as `seen` has rows.
    seen: np.ndarray
    abreast: np.ndarray

    @classmethod
    def of(
        cls, town: Town, course: Course, state: Worlds, cars: int, keeps_background: bool
    ) -> "Runner":
        return cls(
            town,
            course,
            state,
            keeps_background,
            np.zeros((cars, 3)),
            np.zeros(MOST_LANES, np.int64),
        )


@kernel
def run_scenarios(runner: Runner, starting: np.ndarray, stepping: np.ndarray) -> None:
    """For the blank worlds marked `starting`, and the running ones marked `stepping`."""
    town, course, state = runner.town, runner.course, runner.state
    for index, starts in enumerate(starting):
        world, episode, actors = state.worlds[index], state.episodes[index], state.actors[index]
        if starts:
            enter_route(course, episode)
            place_car(actors[EGO], route_of(course, episode)[0], 0.0, False)
            world.next_scenario = course.routes[episode.route].first_scenario
            episode.speed_limit_mps = town.points[
                route_of(course, episode)[0].point
            ].speed_limit_mps
        elif not stepping[index] or episode.outcome != Outcome.RUNNING:
            continue
        first = len(actors) - state.scripted.shape[1]
        sim = WorldState(world, episode, actors, first, state.scripted[index], state.running[index])
        if len(sim.running):
            _set_up(course, sim)
            _advance(course, sim, starts)
            for slot in range(len(sim.states)):
                if slot >= world.scripted_used:
                    break
                if sim.states[slot].is_used:
                    scripted.step(town, course, sim, slot, not starts)
        if episode.steps % DECIDE_EVERY == 0:
            cars = state.drivers[index, : len(runner.seen)]
            _direct(runner, sim, Traffic(cars, runner.seen, runner.abreast), starts)


@routine
def _set_up(course: Course, sim: WorldState) -> None:
    world = sim.world
    for index, running in enumerate(sim.running):
        scenario = course.scenarios[world.next_scenario]
        if sim.episode.progress_m < scenario.trigger_m - SET_UP_M:
            return
        if running.is_used or scripted.free_slots(sim) < scenario.actor_count:
            continue
        running.is_used, running.scenario = True, world.next_scenario
        running.is_triggered = running.is_cued = running.has_crashed = running.is_over = False
        running.triggered_s = running.cued_s = 0.0
        running.has_filled, running.jolt_signs = 0, choice(world, 64)
        for actor in range(scenario.actor_count):
            slot = scripted.add(course, sim, index, scenario.first_actor + actor)
            running.first_slot = running.first_slot if actor else slot
        world.start_right_m += scenario.start_right_m
        world.next_scenario += 1


@routine
def _advance(course: Course, sim: WorldState, starts: bool) -> None:
    world, episode = sim.world, sim.episode
    world.steer_jolt = world.throttle_jolt = 0.0
    world.forces_lights, episode.may_wait = False, False
    episode.may_use_oncoming = world.keeps_oncoming_open
    latest_m = -1.0
    for index, running in enumerate(sim.running):
        if not running.is_used:
            continue
        scenario = course.scenarios[running.scenario]
        running.triggered_s += STEP_S * running.is_triggered
        running.cued_s += STEP_S * running.is_cued
        running.is_triggered |= episode.progress_m >= scenario.trigger_m
        if not running.is_triggered:
            continue
        running.is_cued |= _is_cued(sim, scenario, running)
        if not starts and _has_ended(sim, scenario, running):
            running.is_used = False
            episode.standing_steps *= not scenario.has_timeout
            for slot in range(world.scripted_used):
                if sim.states[slot].is_used and sim.states[slot].running == index:
                    scripted.remove(sim, slot)
            continue
        episode.may_wait |= scenario.has_timeout
        if scenario.opens_oncoming and is_in_main_phase(scenario, running):
            episode.may_use_oncoming = True
            world.keeps_oncoming_open |= scenario.leaves_oncoming_open
        phases = scenario.green_phases[min(int(running.triggered_s / LIGHT_STAGE_S), 2)]
        if phases >= 0 and scenario.trigger_m > latest_m:
            world.forces_lights, world.forced_group, world.green_phases = (
                True,
                scenario.junction,
                phases,
            )
            latest_m = scenario.trigger_m
        for patch, at_m in enumerate(scenario.debris_m):
            if abs(episode.progress_m - at_m) < _DEBRIS_M:
                world.steer_jolt = _jolt(world, _STEER_JOLT, running.jolt_signs >> patch & 1)
                world.throttle_jolt = _jolt(
                    world, _THROTTLE_JOLT, running.jolt_signs >> (3 + patch) & 1
                )


@routine
def _jolt(world: Record, size: tuple[float, float], is_positive: int) -> float:
    radius = math.sqrt(-2 * math.log(1 - uniform(world, 0.0, 1.0)))
    return (2 * is_positive - 1) * size[0] + size[1] * radius * math.cos(
        uniform(world, 0.0, math.tau)
    )


@routine
def _is_cued(sim: WorldState, scenario: Record, running: Record) -> bool:
    ego, x, y = sim.actors[EGO], float(scenario.cue_point[0]), float(scenario.cue_point[1])
    if scenario.cue_is_first_actor:
        if not sim.states[running.first_slot].is_shown:
            return False
        x, y = (
            sim.actors[sim.first + running.first_slot].x,
            sim.actors[sim.first + running.first_slot].y,
        )
    return math.hypot(ego.x - x, ego.y - y) < max(scenario.cue_s * ego.speed_mps, scenario.cue_m)


@routine
def _has_ended(sim: WorldState, scenario: Record, running: Record) -> bool:
    """It also tells the referee of an ending that is an infraction."""
    if running.is_over:
        return True
    has_ended = sim.episode.progress_m >= scenario.end_m or running.cued_s >= scenario.lasts_s
    if scenario.must_yield and running.is_cued:
        other = sim.actors[sim.first + running.first_slot]
        ahead_m = in_frame(sim.actors[EGO], other.x, other.y)[0]
        sim.world.events |= Event.DID_NOT_YIELD.value * (has_ended and ahead_m < 0)
        return has_ended or ahead_m > _PASSED_M
    if scenario.has_timeout and running.triggered_s > _TIMEOUT_S and not has_ended:
        sim.world.events |= Event.SCENARIO_TIMED_OUT.value
        return True
    return has_ended


@routine
def _direct(runner: Runner, sim: WorldState, traffic: Traffic, starts: bool) -> None:
    """What this asks of the drivers holds for one decision."""
    town, course = runner.town, runner.course
    locate_cars(course, sim, traffic)
    for driver in traffic.cars:
        driver.cap_mps = math.inf
    if runner.keeps_background:
        follower_gap_m, oncoming_gap_m = APART_M, ONCOMING_APART_M
        for running in sim.running:
            scenario = course.scenarios[running.scenario]
            if running.is_used and is_in_main_phase(scenario, running):
                follower_gap_m = max(follower_gap_m, scenario.follower_gap_m)
                oncoming_gap_m = max(oncoming_gap_m, scenario.oncoming_gap_m)
        keep_background(town, course, sim, traffic, starts, follower_gap_m, oncoming_gap_m)
        locate_cars(course, sim, traffic)
    for running in sim.running:
        if running.is_used:
            direct_traffic(town, course, sim, traffic, running)
    for car, driver in enumerate(traffic.cars):
        actor = sim.actors[1 + car]
        if actor.kind != Kind.ABSENT:
            actor.lamps = lamps_of(town, actor, driver)
