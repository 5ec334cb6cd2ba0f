"""The kernels that Python calls: start, step or drive a batch of worlds in one town."""

from typing import NamedTuple

import numpy as np

from paddock.driving.maps.town import Town
from paddock.driving.routes.course import Course
from paddock.driving.sim.ego import collide, move_ego, place_car, randomise_car
from paddock.driving.sim.lights import clock_s, light_state
from paddock.driving.sim.occupancy import Occupancy, clear, enter_body
from paddock.driving.sim.random import street_point, uniform
from paddock.driving.sim.right_of_way import enter_ego, enter_vehicle
from paddock.driving.sim.state import DECIDE_EVERY, Worlds
from paddock.driving.sim.traffic import (
    decide,
    move_vehicle,
    spawn_vehicle,
)
from paddock.driving.sim.walkers import enter_walker, move_walker, spawn_walker, steer_walker
from paddock.driving.task import drivers
from paddock.driving.task.geometry import along_lane_m, is_within, look_around
from paddock.driving.task.kernels import kernel, routine
from paddock.driving.task.observation import observe, observe_for_critic
from paddock.driving.task.progress import enter_route, locate, route_of
from paddock.driving.task.referee import COLLISIONS, judge
from paddock.driving.task.reward import reward
from paddock.driving.task.roach import roach_reward
from paddock.driving.task.state import EGO, SIGHT_M, WIDE_SIGHT_M, Kind, Outcome, Rules

_TRIES_AT_START, _TRIES_PER_DECISION = 400, 24
_TRIES_PER_CROWD = 5
_CLEAR_AT_START_M = 8.0
_POSE_MARGIN_M = 12


class Batch(NamedTuple):
    """Worlds that share a town, with everything that the kernels read and write."""

    town: Town
    course: Course
    rules: Rules
    radius_m: float
    is_ambient: bool
    """Vehicles come and go within `radius_m`. Otherwise the scenario runner places them."""
    car_spread: float
    state: Worlds
    scenes: np.ndarray
    critic_inputs: np.ndarray
    # Scratch space, used by one world after another.
    occupancy: Occupancy
    near: np.ndarray
    in_sight: np.ndarray


@kernel
def advance(batch: Batch, actions: np.ndarray, starting: np.ndarray, stepping: np.ndarray) -> None:
    """Start the blank worlds marked `starting`, and step the running ones marked `stepping`."""
    town, course, rules, state = batch.town, batch.course, batch.rules, batch.state
    for index in range(len(actions)):
        world, episode, actors = state.worlds[index], state.episodes[index], state.actors[index]
        ego, starts = actors[EGO], starting[index]
        if starts:
            world.light_offset_s = uniform(world, 0.0, 1000.0)
            enter_route(course, episode)
            place_car(ego, route_of(course, episode)[0], world.start_right_m, rules.is_mkz)
            if batch.car_spread > 0:
                randomise_car(world, batch.car_spread)
            episode.offset_m = world.start_right_m
            locate(town, course, episode, ego)
        elif not stepping[index] or episode.outcome != Outcome.RUNNING:
            continue
        if episode.steps % DECIDE_EVERY == 0:
            _decide_for_others(batch, index, starts)
        if not starts:
            _move_others(batch, index)
            move_ego(
                world,
                episode,
                ego,
                float(actions[index, 0]),
                float(actions[index, 1]),
                rules.is_mkz,
            )
            ego.z = route_of(course, episode)[episode.passed_m].z

        first_scripted = len(actors) - state.scripted.shape[1]
        count = look_around(
            actors[: first_scripted + world.scripted_used], batch.near, batch.in_sight
        )
        seen = batch.in_sight[:count]
        if not starts:
            episode.events, world.events = world.events, 0
            collide(episode, actors, batch.near[:count])
            background = count
            while batch.near[background - 1] >= first_scripted:
                background -= 1
            judge(town, course, rules, episode, seen[:background], _light_ahead(batch, index))
            impact_mps = ego.speed_mps
            if episode.events & COLLISIONS:
                ego.speed_mps = seen[EGO].speed_mps = 0.0
            episode.reward = (
                roach_reward(
                    town, course, rules, episode, seen, _light_ahead(batch, index), impact_mps
                )
                if rules.roach
                else reward(episode, seen)
            )
        observe(town, course, rules, episode, seen, _light_ahead(batch, index), batch.scenes[index])
        observe_for_critic(episode, batch.critic_inputs[index])


@kernel
def drive_by_rule(batch: Batch, blind: bool, actions: np.ndarray) -> None:
    """Fill `actions` with the expert's or the blind follower's."""
    town, course = batch.town, batch.course
    for index in range(len(actions)):
        episode, light = batch.state.episodes[index], _light_ahead(batch, index)
        seen = batch.in_sight[: look_around(batch.state.actors[index], batch.near, batch.in_sight)]
        if episode.outcome == Outcome.RUNNING:
            actions[index, 0], actions[index, 1] = (
                drivers.blind(town, course, batch.rules, episode, seen[EGO])
                if blind
                else drivers.expert(town, course, batch.rules, episode, seen, light)
            )


@routine
def _light_ahead(batch: Batch, index: int) -> int:
    world, episode = batch.state.worlds[index], batch.state.episodes[index]
    lane = batch.course.stop_lines[episode.next_stop_line].lane
    return light_state(batch.town, world, lane, clock_s(world, episode))


@routine
def nearest_arrival_m(radius_m: float, at_start: bool) -> float:
    """Once the episode runs, nothing appears close enough to take the ego by surprise."""
    return _CLEAR_AT_START_M if at_start else min(SIGHT_M, 0.7 * radius_m)


@routine
def _move_others(batch: Batch, index: int) -> None:
    world, actors = batch.state.worlds[index], batch.state.actors[index]
    cars = batch.state.drivers[index]
    decides_next = (batch.state.episodes[index].steps + 1) % DECIDE_EVERY == 0
    exact_m = (WIDE_SIGHT_M if batch.rules.has_hazards else SIGHT_M) + _POSE_MARGIN_M
    for car in range(len(cars)):
        actor = actors[1 + car]
        if actor.kind != Kind.ABSENT:
            # Far from the ego, a vehicle's pose matters only to those who are about to decide.
            needs_pose = decides_next or is_within(actor, actors[EGO], exact_m)
            move_vehicle(batch.town, world, actor, cars[car], needs_pose)
    for walker in actors[1 + len(cars) : 1 + len(cars) + batch.state.walkers.shape[1]]:
        move_walker(walker)


@routine
def _decide_for_others(batch: Batch, index: int, at_start: bool) -> None:
    """Let vehicles and walkers decide, and bring back near the ego those that are absent."""
    town, rules, occupancy, state = batch.town, batch.rules, batch.occupancy, batch.state
    world, episode, actors = state.worlds[index], state.episodes[index], state.actors[index]
    cars, walkers = state.drivers[index], state.walkers[index]
    first_walker, now_s = 1 + len(cars), clock_s(world, episode)
    end = first_walker + len(walkers)

    clear(occupancy)
    enter_ego(town, batch.course, rules, occupancy, world, episode, actors[EGO], now_s)
    for other in range(1, end):
        actor = actors[other]
        is_kept = other < first_walker and not batch.is_ambient
        if actor.kind == Kind.ABSENT or not (
            is_kept or is_within(actor, actors[EGO], batch.radius_m)
        ):
            actor.kind = Kind.ABSENT.value
        elif other < first_walker:
            enter_vehicle(town, rules, occupancy, other, actor, cars[other - 1])
        else:
            enter_walker(town, occupancy, other, actor, walkers[other - first_walker])
    for slot in range(world.scripted_used):
        actor, point = actors[end + slot], state.scripted[index, slot].point
        if actor.kind != Kind.ABSENT and point >= 0:
            body = enter_body(
                occupancy,
                town.points[point].lane,
                end + slot,
                actor,
                along_lane_m(town, point),
                True,
            )
            body.speed_mps *= actor.kind == Kind.VEHICLE

    near_m = nearest_arrival_m(batch.radius_m, at_start)
    for other in range(1, end):
        if actors[other].kind == Kind.VEHICLE:
            decide(town, rules, occupancy, world, actors, other, cars[other - 1], now_s)
        elif actors[other].kind == Kind.WALKER:
            steer_walker(town, world, actors, other, walkers[other - first_walker])
        elif batch.is_ambient or other >= first_walker:
            for tries in range(_TRIES_AT_START if at_start else _TRIES_PER_DECISION):
                point = street_point(town, world, actors[EGO], near_m, 0.95 * batch.radius_m)
                crowd = 1 + tries // _TRIES_PER_CROWD  # Emptier lanes get the first chance.
                if point >= 0 and (
                    spawn_vehicle(
                        town, occupancy, world, other, actors[other], cars[other - 1], point, crowd
                    )
                    if other < first_walker
                    else spawn_walker(
                        town, world, actors[other], walkers[other - first_walker], point
                    )
                ):
                    break
