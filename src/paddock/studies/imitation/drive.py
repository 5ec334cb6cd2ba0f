"""One episode with cameras, under NoCrash's rules. Collecting and scoring share it."""

from typing import NamedTuple

import numpy as np

from paddock.driving.cameras.rig import Shot
from paddock.driving.cameras.settings import CameraSettings
from paddock.driving.maps.town import Command
from paddock.driving.routes.stage import Stage
from paddock.driving.settings import CarlaSettings, TrafficSettings
from paddock.driving.simulators import Conditions, make_cameras, make_simulator
from paddock.driving.task.simulator import Advice
from paddock.driving.task.state import EGO, STEP_S, Event, Outcome
from paddock.runtime import heartbeat
from paddock.studies.imitation.controls import Control, Direction
from paddock.studies.imitation.lockstep import Observation
from paddock.studies.imitation.settings import EYE

SUCCESS, CRASHED = "success", "simulator_crashed"
_SLOWEST_MPS, _SPARE_TIME_S, _GOAL_M = 5 / 3.6, 20.0, 2.0
_NOTICE_M = 20
_TURNS = {
    Command.LEFT: Direction.LEFT,
    Command.RIGHT: Direction.RIGHT,
    Command.STRAIGHT: Direction.STRAIGHT,
}
_COLLISIONS = {
    Event.HIT_WALKER: "hit_pedestrian",
    Event.HIT_VEHICLE: "hit_vehicle",
    Event.HIT_SCENERY: "hit_scenery",
}
_ENDINGS = {Outcome.COMPLETED: SUCCESS, Outcome.DEVIATED: "off_route", Outcome.CRASHED: CRASHED}


class Draw(NamedTuple):
    """All that tells one episode from another."""

    route: int
    weather: int
    vehicles: int
    walkers: int
    seed: int


class Rig(NamedTuple):
    """What a step's episodes have in common."""

    cameras: CameraSettings | None
    radius_m: float
    top_speed_kmh: float
    carla: CarlaSettings | None
    batch_size: int = 1
    """How many a policy drives side by side."""


class Drive:
    def __init__(self, stage: Stage, draw: Draw, rig: Rig) -> None:
        traffic = TrafficSettings(
            vehicles=draw.vehicles, walkers=draw.walkers, radius_m=rig.radius_m
        )
        self.simulator = make_simulator([stage], Conditions(traffic, rig.carla))
        self.simulator.careful = heartbeat.has_predecessor()
        self.simulator.start({0: (draw.route, draw.seed)})
        self.episode, self.ego = self.simulator.episodes[0], self.simulator.actors[0, EGO]
        self.waypoints = stage.course.waypoints_of(draw.route)
        self.top_mps, self.red_lights = rig.top_speed_kmh / 3.6, 0
        self.outcome = self._judge()
        """None until it has ended."""
        if rig.cameras and not self.outcome:
            self._cameras = make_cameras(self.simulator, rig.cameras)
            self._cameras.begin(0, draw.weather)

    @property
    def steps(self) -> int:
        return int(self.episode["steps"])

    @property
    def speed_mps(self) -> float:
        return float(self.ego["speed_mps"])

    @property
    def direction(self) -> Direction:
        """The way through the junction that the car is in, or is about to enter."""
        ahead = self.waypoints["command"][self.episode["passed_m"] :][:_NOTICE_M].tolist()
        return next((_TURNS[each] for each in ahead if each in _TURNS), Direction.FOLLOW)

    def shoot(self) -> Shot | None:
        return self._cameras.shoot(0)

    def observation(self, shot: Shot) -> Observation:
        return Observation(shot.images[EYE], self.speed_mps, self.direction)

    def advice(self) -> Advice:
        return self.simulator.advice(0, self.top_mps)

    def step(self, control: Control) -> None:
        self.simulator.step(np.array([[control.steer, control.pedal]]))
        self.red_lights += bool(self.episode["events"] & Event.RAN_RED_LIGHT.value)
        self.outcome = self._judge()
        heartbeat.report_progress(0)

    def _judge(self) -> str | None:
        episode = self.episode
        events, outcome = int(episode["events"]), Outcome(episode["outcome"])
        for event, name in _COLLISIONS.items():
            if events & event:
                return name
        if outcome == Outcome.COMPLETED and abs(episode["offset_m"]) > _GOAL_M:
            return "missed_goal"
        is_late = self.steps * STEP_S > episode["length_m"] / _SLOWEST_MPS + _SPARE_TIME_S
        return _ENDINGS.get(outcome, "timed_out") if is_late or outcome != Outcome.RUNNING else None
