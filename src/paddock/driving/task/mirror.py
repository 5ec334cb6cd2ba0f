"""The task's kernels for one world that moves outside paddock, and whose state is copied in."""

from typing import NamedTuple

import numpy as np

from paddock.driving.maps.town import Town
from paddock.driving.routes.course import Course
from paddock.driving.task import drivers
from paddock.driving.task.birds_eye import Frame, draw_birds_eye
from paddock.driving.task.geometry import look_around
from paddock.driving.task.kernels import kernel, routine
from paddock.driving.task.observation import observe, observe_for_critic
from paddock.driving.task.progress import locate, route_of, unserved_stop_sign
from paddock.driving.task.referee import judge
from paddock.driving.task.reward import reward
from paddock.driving.task.roach import roach_reward
from paddock.driving.task.state import EGO, Light, Rules


class Mirror(NamedTuple):
    town: Town
    course: Course
    rules: Rules
    episodes: np.ndarray
    """Just one."""
    actors: np.ndarray
    lights: np.ndarray
    scene: np.ndarray
    critic_inputs: np.ndarray
    # Scratch space.
    near: np.ndarray
    in_sight: np.ndarray


@kernel
def take_stock(mirror: Mirror, starts: bool, impact_mps: float) -> None:
    """Judge, pay and observe. The step's collisions are in the episode's `events`."""
    town, course, rules, episode = mirror.town, mirror.course, mirror.rules, mirror.episodes[0]
    seen = mirror.in_sight[: look_around(mirror.actors, mirror.near, mirror.in_sight)]
    if starts:
        locate(town, course, episode, seen[EGO])
    else:
        judge(town, course, rules, episode, seen, _light_ahead(mirror))
        episode.reward = (
            roach_reward(town, course, rules, episode, seen, _light_ahead(mirror), impact_mps)
            if rules.roach
            else reward(episode, seen)
        )
    observe(town, course, rules, episode, seen, _light_ahead(mirror), mirror.scene)
    observe_for_critic(episode, mirror.critic_inputs)


@kernel
def drive_by_rule(mirror: Mirror, blind: bool, action: np.ndarray) -> None:
    town, course, episode = mirror.town, mirror.course, mirror.episodes[0]
    seen = mirror.in_sight[: look_around(mirror.actors, mirror.near, mirror.in_sight)]
    action[0], action[1] = (
        drivers.blind(town, course, mirror.rules, episode, seen[EGO])
        if blind
        else drivers.expert(town, course, mirror.rules, episode, seen, _light_ahead(mirror))
    )


@kernel
def draw_view(mirror: Mirror, frame: Frame, view: np.ndarray) -> None:
    town, course, episode = mirror.town, mirror.course, mirror.episodes[0]
    route, passed_m = route_of(course, episode), episode.passed_m
    stop_sign = unserved_stop_sign(town, course, mirror.rules, episode)
    draw_birds_eye(town, route, passed_m, mirror.actors, mirror.lights, stop_sign, frame, view)


@routine
def _light_ahead(mirror: Mirror) -> int:
    lane = mirror.course.stop_lines[mirror.episodes[0].next_stop_line].lane
    for light in mirror.lights:
        if light.lane == lane:
            return light.state
    return Light.GREEN.value
