"""Note what happens in each step of a drive, compactly enough to keep for every route."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np

from paddock.driving.maps.town import Signal
from paddock.driving.pictures.canvas import places
from paddock.driving.rewards import Rewards
from paddock.driving.scene import Scene
from paddock.driving.settings import TaskSettings
from paddock.driving.task.simulator import Simulator
from paddock.driving.task.state import EGO, Event, Kind, Outcome
from paddock.runtime import heartbeat

Trace = dict[str, Any]
"""Its series are whole numbers, each given as its change since the one before."""
UNITS = {"x": 0.05, "y": 0.05, "heading": 0.01, "speed": 0.05, "steer": 0.01, "pedal": 0.01}
REWARD_UNIT = 1e-4
OTHERS_EVERY = 5
"""Steps between the places of other road users, which the viewer interpolates."""
_NEAR_M = 50.0


class Tracer:
    """Call it with a simulator as its episodes begin, and after each of its steps."""

    def __init__(self, task: TaskSettings) -> None:
        """The reward terms are those of `task`."""
        self._task, self._has_failed = task, False
        self._simulator: Simulator | None = None

    def __call__(self, simulator: Simulator) -> None:
        if simulator is not self._simulator:
            self._begin(simulator)
        episodes, ego = simulator.episodes, simulator.actors[:, EGO]
        running = episodes["outcome"] == Outcome.RUNNING.value
        has_stepped = (episodes["steps"] == len(self._rows)) & bool(self._rows)
        self._pay(has_stepped)
        terms = self._rewards.by_term(self._scene).view(float).reshape(len(ego), -1)
        columns = ego["x"], ego["y"], _heading(ego), ego["speed_mps"]
        self._rows.append(np.column_stack([*columns, episodes["steer"], episodes["pedal"], terms]))
        for world in np.flatnonzero(has_stepped & (episodes["events"] != 0)).tolist():
            events = (each for each in Event if episodes["events"][world] & each)
            self._events[world] += [(len(self._rows) - 1, e.name.lower()) for e in events]
        if (len(self._rows) - 1) % OTHERS_EVERY == 0:
            self._note_surroundings(simulator, running)

    def _begin(self, simulator: Simulator) -> None:
        self._simulator, self._scene = simulator, Scene(simulator, self._task.birds_eye)
        self._rewards = Rewards(self._task, len(simulator.stages))
        self._rows: list[np.ndarray] = []
        self._others: list[np.ndarray] = []
        self._events: defaultdict[int, list[tuple[int, str]]] = defaultdict(list)
        self._lights: defaultdict[int, list[dict[int, int]]] = defaultdict(list)

    def _pay(self, has_stepped: np.ndarray) -> None:
        """The user's reward has never met a drive that goes on after a collision."""
        if self._has_failed or not has_stepped.any():
            return
        try:
            with np.errstate(divide="ignore", invalid="ignore"):
                self._rewards.pay(self._scene, has_stepped)
        except Exception as error:
            warning = f"Replays show 0 for your reward, since it failed in the test: {error!r:.200}"
            heartbeat.announce("replay_without_reward", warning=warning)
            self._has_failed = True

    def _note_surroundings(self, simulator: Simulator, running: np.ndarray) -> None:
        actors = simulator.actors
        ego, others = actors[:, EGO, None], actors[:, EGO + 1 :]
        is_near = (others["kind"] != Kind.ABSENT.value) & running[:, None]
        worlds, slots = np.nonzero(is_near & (abs(places(others) - places(ego)) < _NEAR_M))
        near, frame = others[worlds, slots], np.full(len(worlds), len(self._others))
        sizes = near["kind"], near["half_length_m"], near["half_width_m"]
        pose = near["x"], near["y"], _heading(near)
        self._others.append(np.column_stack([worlds, slots, frame, *sizes, *pose]).astype("f4"))
        for world in np.flatnonzero(running).tolist():
            lights = self._lights[world]
            lights.append(_lights_near(simulator, world, lights[-1] if lights else ()))

    def trace_of(self, world: int) -> Trace:
        """Of an episode that has ended."""
        assert self._simulator
        steps = int(self._simulator.episodes["steps"][world])
        table = np.array([row[world] for row in self._rows[: steps + 1]]).T
        names = self._rewards.by_term(self._scene).dtype.names or ()
        ego = self._simulator.actors[world, EGO]
        return {
            "ego": {key: _coded(row, UNITS[key]) for key, row in zip(UNITS, table, strict=False)},
            "size": [float(ego["half_length_m"]), float(ego["half_width_m"])],
            # A change of a term's sum is that step's term.
            "terms": {
                name: _coded(row, REWARD_UNIT)
                for name, row in zip(names, table[len(UNITS) :], strict=True)
            },
            "events": self._events[world],
            "lights": self._lights[world],
            "others": self._tracks(world),
        }

    def _tracks(self, world: int) -> list[dict[str, Any]]:
        """A track ends when its actor leaves the ego's sight, or its slot goes to another."""
        rows = np.concatenate([each[each[:, 0] == world] for each in self._others])
        rows = rows[np.lexsort((rows[:, 2], rows[:, 1]))]
        change = np.diff(rows, axis=0)
        has_jumped = np.hypot(change[:, 6], change[:, 7]) > _NEAR_M / 2
        is_new = (change[:, 2] != 1) | change[:, [1, 3, 4]].any(axis=1) | has_jumped
        return [
            {
                "first": int(track[0, 2]),
                "kind": Kind(int(track[0, 3])).name.lower(),
                "size": track[0, 4:6].astype(float).round(2).tolist(),
                **{
                    key: _coded(row, UNITS[key])
                    for key, row in zip(UNITS, track.T[6:], strict=False)
                },
            }
            for track in np.split(rows, np.flatnonzero(is_new) + 1)
            if len(track)
        ]


def _lights_near(simulator: Simulator, world: int, before: Iterable[int]) -> dict[int, int]:
    """By lane, the state of the next light, and of those from `before` that are still in sight."""
    town, ego = simulator.stages[world].town, simulator.actors[world, EGO]
    return {
        lane: int(simulator.light_of(world, lane))
        for lane in sorted({*before, simulator.next_stop_line(world)} - {-1})
        if simulator.rules.signals
        and town.lanes["signal"][lane] == Signal.LIGHT.value
        and abs(places(town.points_of(lane)[0]) - places(ego)) < _NEAR_M
    }


def _heading(actors: np.ndarray) -> np.ndarray:
    return np.arctan2(actors["sin"], actors["cos"])


def _coded(values: np.ndarray, unit: float) -> list[int]:
    return np.diff(np.round(values / unit).astype(np.int64), prepend=0).tolist()
