"""What an observation or a reward is computed from, whether it is paddock's or the user's."""

from collections.abc import Sequence

import numpy as np

from paddock.driving.settings import BirdsEyeSettings
from paddock.driving.task import mkz, vehicle
from paddock.driving.task.simulator import Simulator
from paddock.driving.task.state import EGO


def _read_only(records: np.ndarray) -> np.recarray:
    view = records.view(np.recarray)
    view.flags.writeable = False
    return view


class Scene:
    """A batch of worlds just after a step. Every array has one row per world.

    `task/state.py` lists the fields of the records. Places are in the town's frame.
    """

    def __init__(self, simulator: Simulator, birds_eye: BirdsEyeSettings) -> None:
        self._simulator, self._birds_eye = simulator, birds_eye
        self.ego = _read_only(simulator.actors[:, EGO])
        self.actors = _read_only(simulator.actors[:, EGO + 1 :])
        """A column per slot. One whose `kind` is 0 is empty."""
        self.episode = _read_only(simulator.episodes)
        """The last two actions, the progress on the route, the step's `events` and `reward`."""

    def __len__(self) -> int:
        return len(self.ego)

    def route_ahead(self, distances_m: Sequence[float]) -> np.recarray:
        """The waypoints nearest these distances, with `x`, `y`, `cos`, `sin` and `command`."""
        episode = self.episode
        ahead_m = np.round(distances_m).astype(int)
        at_m = np.clip(episode.passed_m[:, None] + ahead_m, 0, episode.length_m[:, None])
        by_world = zip(self._simulator.stages, episode.first_waypoint[:, None] + at_m, strict=True)
        return _read_only(np.array([stage.course.waypoints[rows] for stage, rows in by_world]))

    def vector(self) -> dict[str, np.ndarray]:
        """paddock's compact observation."""
        return self._simulator.observations()

    def wide_vector(self, changed: np.ndarray | None = None) -> dict[str, np.ndarray]:
        """The compact one, with what scenarios need. It may skip worlds not `changed`."""
        return self._simulator.wide_observations(changed)

    def birds_eye(
        self, out: np.ndarray | None = None, changed: np.ndarray | None = None
    ) -> dict[str, np.ndarray]:
        """CaRL's observation. Given `out`, it draws there, and may skip worlds not `changed`."""
        episode, speed_mps = self._simulator.episodes, self.ego["speed_mps"]
        rear_m = mkz.REAR_M if self._simulator.rules.is_mkz else vehicle.WHEELBASE_M / 2
        sideways_mps = episode["yaw_rate_rps"] * rear_m
        forward_mps = np.sqrt(np.maximum(speed_mps**2 - sideways_mps**2, 0))
        throttle, brake = episode["pedal"].clip(min=0), (-episode["pedal"]).clip(min=0)
        # A policy from the embedded simulator knows only one gear, and CaRL's know CARLA's.
        gear = self._simulator.gears if self._birds_eye.drawing == "carl" else np.ones(len(self))
        controls = [episode["steer"], throttle, brake, gear]
        motion = [forward_mps, sideways_mps, forward_mps, episode["speed_limit_mps"]]
        return {
            "birds_eye": self._simulator.birds_eye_views(self._birds_eye, out, changed),
            "critic_only": self.vector()["critic_only"],
            "measurements": np.stack([*controls, *motion], axis=1, dtype=np.float32),
        }
