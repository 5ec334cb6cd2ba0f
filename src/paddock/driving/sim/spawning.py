"""Decide who is near the ego in a world whose physics and drivers are another simulator's.

Walkers do as they do here. The other simulator keeps a body where each of them is.
"""

from typing import NamedTuple

import numpy as np

from paddock.driving.maps.town import Town
from paddock.driving.routes.course import Course
from paddock.driving.sim.ego import place_car
from paddock.driving.sim.random import street_point
from paddock.driving.sim.state import DECIDE_EVERY, Worlds
from paddock.driving.sim.walkers import move_walker, spawn_walker, steer_walker
from paddock.driving.sim.world import nearest_arrival_m
from paddock.driving.task.geometry import is_within
from paddock.driving.task.kernels import Record, kernel, routine
from paddock.driving.task.progress import enter_route, route_of
from paddock.driving.task.state import EGO, Kind

_TRIES_AT_START, _TRIES_PER_DECISION = 200, 12
_ROOM_M = 9.0


class Spawning(NamedTuple):
    town: Town
    course: Course
    radius_m: float
    state: Worlds
    """Of one world. The ego and the vehicles in it are kept up to date from outside."""


@kernel
def spawn_actors(spawning: Spawning, starts: bool) -> None:
    """Before a step, or for a blank world. Whoever leaves is absent until the next decision."""
    town, course, state = spawning.town, spawning.course, spawning.state
    world, episode, actors = state.worlds[0], state.episodes[0], state.actors[0]
    ego, walkers, first_walker = actors[EGO], state.walkers[0], 1 + state.drivers.shape[1]
    if starts:
        enter_route(course, episode)
        place_car(ego, route_of(course, episode)[0], 0.0, False)
    if episode.steps % DECIDE_EVERY == 0:
        near_m = nearest_arrival_m(spawning.radius_m, starts)
        for other in range(1, first_walker + len(walkers)):
            actor = actors[other]
            if actor.kind != Kind.ABSENT:
                if not is_within(actor, ego, spawning.radius_m):
                    actor.kind = Kind.ABSENT.value
                elif other >= first_walker:
                    steer_walker(town, world, actors, other, walkers[other - first_walker])
            else:
                for _ in range(_TRIES_AT_START if starts else _TRIES_PER_DECISION):
                    point = street_point(town, world, ego, near_m, 0.95 * spawning.radius_m)
                    if point >= 0 and (
                        _place_vehicle(actors, actor, town.points[point])
                        if other < first_walker
                        else spawn_walker(town, world, actor, walkers[other - first_walker], point)
                    ):
                        break
    for walker in actors[first_walker : first_walker + len(walkers)]:
        move_walker(walker)


@routine
def _place_vehicle(actors: np.ndarray, actor: Record, point: Record) -> bool:
    for other in actors:
        if other.kind != Kind.ABSENT and is_within(other, point, _ROOM_M):
            return False
    place_car(actor, point, 0.0, False)
    actor.speed_mps = 0.0
    return True
