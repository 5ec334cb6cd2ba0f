"""A world that moves in CARLA, and whose state is copied into the task's records at every step."""

import math
from collections.abc import Sequence

import numpy as np

from paddock.driving.carla.records import Records
from paddock.driving.routes.stage import Stage
from paddock.driving.settings import TrafficSettings
from paddock.driving.task import vehicle
from paddock.driving.task.birds_eye import Frame
from paddock.driving.task.simulator import Simulator
from paddock.driving.task.state import EGO, STEP_S, Light, Outcome, Rules


class MirroredSimulator(Simulator):
    """It does not import CARLA's client, which a subclass may have in another process."""

    deterministic = False

    def __init__(self, stage: Stage, traffic: TrafficSettings, rules: Rules) -> None:
        self._records = records = Records(stage, traffic, rules)
        super().__init__([stage], rules, records.plan.episodes, records.actors)
        self._scenes, self._critic_inputs = records.scenes, records.critic_inputs

    def _enter_route(self, route: int, seed: int) -> None:
        for array in self._records.plan:
            array.view(np.uint8)[:] = 0
        self.episodes["route"], self._records.plan.worlds["random_state"] = route, seed
        self._records.advance_plan(starts=True)

    def _note_action(self, steer: float, pedal: float) -> None:
        episode, ego = self.episodes[0], self.actors[0, EGO]
        episode["steer_before"], episode["pedal_before"] = episode["steer"], episode["pedal"]
        episode["steer"], episode["pedal"] = steer, pedal
        self._before = float(ego["speed_mps"]), complex(ego["cos"], ego["sin"])

    def _note_motion(self) -> float:
        """Since `_note_action`. Returns the speed of any impact in that time."""
        episode, ego, (before_mps, before_way) = self.episodes[0], self.actors[0, EGO], self._before
        turn = complex(ego["cos"], ego["sin"]) / before_way
        episode["yaw_rate_rps"] = math.atan2(turn.imag, turn.real) / STEP_S
        episode["acceleration_mps2"] = (ego["speed_mps"] - before_mps) / STEP_S
        return max(before_mps, float(ego["speed_mps"]))

    def raw_steer(self, steer: float, locks_deg: Sequence[Sequence[float]]) -> float:
        """The generic car's action turns the wheels as far as it does in the embedded simulator."""
        if self.rules.is_mkz:
            return steer
        speed_mps = float(self.actors[0, EGO]["speed_mps"])
        lock_rad = math.radians(np.interp(3.6 * speed_mps, *np.transpose(locks_deg)))
        return min(max(steer * vehicle.full_steer_rad(speed_mps) / lock_rad, -1.0), 1.0)

    def _draw(self, frame: Frame, views: np.ndarray, changed: np.ndarray | None) -> None:
        views.fill(0)
        self._records.draw_view(frame, views[0])

    def _drive_by_rule(self, *, blind: bool) -> np.ndarray:
        actions = np.zeros((1, 2), np.float32)
        if self.episodes["outcome"][0] == Outcome.RUNNING:
            self._records.drive_by_rule(blind, actions[0])
        return actions

    def light_of(self, world: int, lane: int) -> Light:
        lights = self._records.lights
        return Light(lights["state"][lights["lane"] == lane].max(initial=Light.GREEN))

    def snapshot(self) -> list[np.ndarray]:
        """There is nothing to save, so the pool truncates an episode that is interrupted."""
        return []

    def restore(self, snapshot: list[np.ndarray]) -> None:
        pass
