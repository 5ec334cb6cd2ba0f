"""Feed the bird's-eye view from the embedded simulator."""

import numpy as np

from paddock.driving.sim.lights import clock_s, light_state, yellow_left_s
from paddock.driving.sim.traffic import lamps_of, pose
from paddock.driving.sim.world import Batch
from paddock.driving.task.birds_eye import Frame, draw_birds_eye, sight_range_m
from paddock.driving.task.geometry import is_within
from paddock.driving.task.kernels import kernel
from paddock.driving.task.progress import route_of, unserved_stop_sign
from paddock.driving.task.state import EGO, Kind


@kernel
def draw_views(batch: Batch, frame: Frame, lights: np.ndarray, views: np.ndarray) -> None:
    """One per world, on blank `views`. `lights` lists the town's, and is scratch space."""
    town, state, actors = batch.town, batch.state, batch.in_sight
    range_m = sight_range_m(frame, views.shape[2])
    for index in range(len(views)):
        episode, cars = state.episodes[index], state.drivers[index]
        for other in range(len(actors)):
            actors[other] = state.actors[index, other]
        for car in range(len(cars)):
            actor = actors[1 + car]
            if actor.kind == Kind.VEHICLE:
                pose(town, actor, cars[car])  # Far from the ego it is not kept up to date.
                actor.lamps = lamps_of(town, actor, cars[car])

        world = state.worlds[index]
        now_s = clock_s(world, episode)
        for light in lights:
            lane = town.lanes[light.lane]
            if is_within(actors[EGO], town.points[lane.first_point], range_m):
                light.state = light_state(town, world, light.lane, now_s)
                light.yellow_left_s = yellow_left_s(world, lane, now_s)

        stop_sign = unserved_stop_sign(town, batch.course, batch.rules, episode)
        route, passed_m = route_of(batch.course, episode), episode.passed_m
        draw_birds_eye(town, route, passed_m, actors, lights, stop_sign, frame, views[index])
