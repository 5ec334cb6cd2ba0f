"""A policy that paddock has trained, as an agent of the CARLA leaderboard.

It drives from the simulator's true state, so its score is a privileged agent's on either track.
The evaluator's environment needs no paddock: the policy runs in a process of its own, in the
Python that `policy.json` names, or else in the one in the variable PADDOCK_PYTHON.
"""

from __future__ import annotations

import argparse
import json
import math
import os
import subprocess
from pathlib import Path
from typing import Any

import carla
import paddock_readings as readings
from leaderboard.autoagents.autonomous_agent import AutonomousAgent, Track
from srunner.scenariomanager.carla_data_provider import CarlaDataProvider

_FOLDER = Path(__file__).resolve().parent
_STEP_S = 0.1
_KINDS = {"vehicle": 1, "walker": 2, "static": 3}
# Scenarios keep their actors far below the road until they need them.
_SIGHT_M, _SIGHT_BELOW_M = 200.0, 10.0
_FASTEST_MPS = 60.0


def get_entry_point() -> str:
    return "PaddockAgent"


class PaddockAgent(AutonomousAgent):  # type: ignore[misc]
    """Forks of the evaluator pass further arguments to `setup` and `destroy`."""

    _policy: subprocess.Popen[str] | None = None

    def set_global_plan(self, gps_plan: Any, plan: Any) -> None:
        super().set_global_plan(gps_plan, plan)
        self._route = [
            [pose.location.x, pose.location.y, pose.location.z, pose.rotation.yaw, option.value]
            for pose, option in plan
        ]

    def setup(self, *_: Any) -> None:
        parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
        parser.add_argument("--track", default="SENSORS")
        self.track = Track(parser.parse_known_args()[0].track)
        self._world, town = CarlaDataProvider.get_world(), CarlaDataProvider.get_map()
        self._ego, self._lights = (
            CarlaDataProvider.get_hero_actor(),
            readings.lights_in(self._world),
        )
        self._boxes: dict[int, tuple[int, Any]] = {}
        self._places: dict[int, Any] = {}
        self._acted_s, self._control = -math.inf, carla.VehicleControl()

        python = (
            os.getenv("PADDOCK_PYTHON")
            or json.loads((_FOLDER / "policy.json").read_text())["python"]
        )
        command = [python, "-P", "-m", "paddock.studies.driving.export.serving", str(_FOLDER)]
        self._policy = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        self._ask(
            town=town.name.rpartition("/")[2],
            opendrive=town.to_opendrive(),
            route=self._route,
            lights=list(map(readings.lanes_of, self._lights)),
            locks_deg=readings.steering_locks_deg(self._ego),
        )

    def sensors(self) -> list[dict[str, Any]]:
        """It reads none, but the evaluator calls an entry without any invalid."""
        pose = dict.fromkeys(("x", "y", "z", "roll", "pitch", "yaw"), 0.0)
        return [{"type": "sensor.other.imu", "id": "imu", **pose}]

    def run_step(self, _data: Any, now_s: float) -> Any:
        """The policy acts ten times a second, as it did in training."""
        if now_s - self._acted_s > 0.99 * _STEP_S:
            steer, pedal = self._ask(
                actors=self._actors(now_s - self._acted_s),
                lights=list(map(readings.state_of, self._lights)),
                gear=self._ego.get_control().gear,
            )
            self._acted_s, self._control = now_s, (max(pedal, 0.0), steer, max(-pedal, 0.0))
        return carla.VehicleControl(*self._control)

    def destroy(self, *_: Any) -> None:
        if self._policy:
            self._policy.kill()
            self._policy.wait()

    def _ask(self, **message: Any) -> Any:
        assert self._policy and self._policy.stdin and self._policy.stdout
        try:
            print(json.dumps(message), file=self._policy.stdin, flush=True)
            return json.loads(self._policy.stdout.readline())
        except (BrokenPipeError, json.JSONDecodeError):
            status = self._policy.wait()
        ending = f"was killed by signal {-status}" if status < 0 else "failed. See its error above"
        raise RuntimeError(f"The policy's process {ending}.")

    def _actors(self, elapsed_s: float) -> list[list[float]]:
        """Nearest first, which is the ego. Each is a row of paddock's `ACTOR`."""
        snapshot, lamps = self._world.get_snapshot(), readings.lamps_by_id(self._world)
        if new := [each.id for each in snapshot if each.id not in self._boxes]:
            for actor in self._world.get_actors(new):
                kind = (
                    0 if "debris" in actor.type_id else _KINDS.get(actor.type_id.split(".")[0], 0)
                )
                self._boxes[actor.id] = kind, kind and actor.bounding_box
        here, rows = snapshot.find(self._ego.id).get_transform().location, []
        before, self._places = self._places, {}
        for actor in snapshot:
            kind, box = self._boxes.get(actor.id, (0, None))
            pose = actor.get_transform()
            place = self._places[actor.id] = pose.location
            if not kind or place.distance(here) > _SIGHT_M or here.z - place.z > _SIGHT_BELOW_M:
                continue
            velocity, yaw_rad = actor.get_velocity(), math.radians(pose.rotation.yaw)
            speed_mps = math.hypot(velocity.x, velocity.y)
            if not speed_mps and actor.id in before:
                # The traffic manager moves distant cars without physics, and so without velocity.
                moved_mps = place.distance_2d(before[actor.id]) / elapsed_s
                speed_mps = moved_mps if moved_mps < _FASTEST_MPS else 0.0
            cos, sin, centre = math.cos(yaw_rad), math.sin(yaw_rad), box.location
            x, y = place.x + centre.x * cos, place.y + centre.x * sin
            row = [x, y, place.z + centre.z - box.extent.z, cos, sin, speed_mps]
            row += [box.extent.x, box.extent.y, kind, lamps.get(actor.id, 0)]
            rows.append((actor.id != self._ego.id, place.distance(here), row))
        return [row for *_, row in sorted(rows)]
