"""What the task asks of a simulator. Gymnasium's conventions are added in `driving.env`."""

import functools
import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from paddock.driving.maps.town import Signal, Town
from paddock.driving.routes.stage import Stage
from paddock.driving.settings import BirdsEyeSettings
from paddock.driving.task.birds_eye import CHANNELS, Frame
from paddock.driving.task.drivers import advise
from paddock.driving.task.expert import kernel as expert
from paddock.driving.task.expert.rollouts import Sight
from paddock.driving.task.kernels import bind
from paddock.driving.task.observation import CRITIC_SIZE, SCENE_SIZE, observe_for_critic
from paddock.driving.task.state import LIGHT, Light, Outcome, Rules
from paddock.driving.task.wide.observation import WIDE_SIZE, observe_widely
from paddock.errors import InputError


def blank_lights(town: Town, rules: Rules) -> np.ndarray:
    lanes = np.flatnonzero(rules.signals & (town.lanes["signal"] == Signal.LIGHT))
    lights = np.zeros(len(lanes), LIGHT)
    lights["lane"] = lanes
    return lights


class Advice(NamedTuple):
    """The expert's action, and why: each share of its free speed is 1 unless that slows it."""

    steer: float
    pedal: float
    share_for_signals: float
    share_for_vehicles: float
    share_for_walkers: float


class Simulator(ABC):
    """One world per entry of `stages`, and in each array one row per world."""

    deterministic: bool
    """Whether an episode depends only on its route, seed and actions."""

    def __init__(
        self, stages: Sequence[Stage], rules: Rules, episodes: np.ndarray, actors: np.ndarray
    ) -> None:
        self.stages, self.rules, self.episodes, self.actors = list(stages), rules, episodes, actors
        self.gears = np.ones(len(stages))
        """The embedded car has only one."""
        self.careful = False
        """Set after a crash: do whatever helps to trace the next one to a route."""
        # A world that has no episode yet must not be stepped.
        self.episodes["outcome"] = Outcome.COMPLETED
        self._scenes = np.zeros((len(stages), SCENE_SIZE), np.float32)
        self._critic_inputs = np.zeros((len(stages), CRITIC_SIZE), np.float32)
        self._scratch = np.zeros(actors.shape[1], np.int64), np.zeros_like(actors[0])
        self._everyone = np.ones(len(stages), bool)
        self._bound: dict[object, Callable[..., Any]] = {}
        self._wide_scenes = np.zeros((len(stages), WIDE_SIZE), np.float32)
        self._runs: list[tuple[slice, Stage]] = []
        """The worlds in a row that share a stage."""
        first = 0
        for stage, run in itertools.groupby(stages):
            self._runs.append((slice(first, first := first + len(list(run))), stage))

    def _call(self, kernel: Any, *arguments: Any) -> Any:
        """It is compiled or loaded on first use."""
        if kernel not in self._bound:
            self._bound[kernel] = bind(kernel, *arguments)
        return self._bound[kernel](*arguments)

    def start(self, episodes: dict[int, tuple[int, int]]) -> None:
        """Begin an episode in some worlds. `episodes` gives each a route and a seed."""
        for world, (route, _) in episodes.items():
            if not 0 <= route < (routes := len(self.stages[world].route_ids)):
                raise InputError(f"There is no route {route}. Choose from 0 to {routes - 1}.")
        self._start(episodes)

    def step(self, actions: np.ndarray) -> None:
        """Advance every running episode by a tenth of a second."""
        actions = np.array(actions, np.float32, order="C")
        if actions.shape != (len(self.stages), 2) or not np.isfinite(actions).all():
            raise InputError(
                f"Each of the {len(self.stages)} worlds needs two finite numbers, steer and "
                f"pedal, but the actions are {actions!r}."
            )
        self._step(actions, self._everyone)

    def fast_forward(self, world: int, to_m: float, most_steps: int) -> None:
        """Let the expert drive one world this far. It earns nothing, and leaves no penalty."""
        episode, rows = self.episodes[world], slice(world, world + 1)
        actions, alone = np.zeros((len(self.stages), 2), np.float32), ~self._everyone
        alone[world] = True
        for _ in range(most_steps):
            if episode["outcome"] != Outcome.RUNNING.value or episode["progress_m"] >= to_m:
                break
            if self.rules.has_hazards:
                actions[rows] = self._plan(rows, self.stages[world], math.inf)
            else:
                actions[world] = self.advice(world, math.inf)[:2]
            self._step(actions, alone)
        for name in ("reward", "reward_sums", "near_miss_steps_left", "discomfort_steps_left"):
            episode[name] = 0
        episode["rewarded_m"] = episode["passed_m"]
        observe_for_critic(episode, self._critic_inputs[world])

    def abandon(self, world: int) -> None:
        """End an episode where it stands, perhaps before it has even been set up."""
        episode = self.episodes[world]
        episode["length_m"] = self.stages[world].course.routes["length_m"][episode["route"]]
        episode["outcome"], episode["reward"], episode["events"] = Outcome.CRASHED, 0, 0

    def route_name(self, world: int) -> str:
        return self.stages[world].route_name(self.episodes["route"][world])

    def observations(self) -> dict[str, np.ndarray]:
        return {"critic_only": self._critic_inputs.copy(), "scene": self._scenes.copy()}

    def wide_observations(self, changed: np.ndarray | None = None) -> dict[str, np.ndarray]:
        """`changed` flags the only worlds that differ from the last call."""
        wanted = np.ones(len(self.stages), bool) if changed is None else changed
        for rows, stage in self._runs:
            worlds = self.episodes[rows], self.actors[rows], self._scenes[rows], wanted[rows]
            self._call(observe_widely, stage.town, stage.course, *worlds, self._wide_scenes[rows])
        return {"critic_only": self._critic_inputs.copy(), "scene": self._wide_scenes.copy()}

    def birds_eye_views(
        self,
        settings: BirdsEyeSettings,
        out: np.ndarray | None = None,
        changed: np.ndarray | None = None,
    ) -> np.ndarray:
        """In `out`, only each world's own view need be contiguous."""
        shape = len(self.stages), len(CHANNELS), settings.size_px, settings.size_px
        views = np.empty(shape, np.uint8) if out is None else out
        frame = Frame(settings.px_per_m, float(settings.behind_px), settings.drawing == "carl")
        self._draw(frame, views, changed)
        return views

    def expert_actions(self) -> np.ndarray:
        if not self.rules.has_hazards:
            return self._drive_by_rule(blind=False)
        return np.concatenate([self._plan(rows, stage, math.inf) for rows, stage in self._runs])

    def _plan(self, rows: slice, stage: Stage, top_mps: float) -> np.ndarray:
        actions, worlds = (
            np.zeros((rows.stop - rows.start, 2), np.float32),
            (self.episodes[rows], self.actors[rows]),
        )
        self._call(
            expert.drive,
            stage.town,
            stage.course,
            self.rules,
            *worlds,
            top_mps,
            self._forecasts,
            actions,
        )
        return actions

    @functools.cached_property
    def _forecasts(self) -> Sight:
        return Sight.for_slots(self.actors.shape[1])

    def blind_actions(self) -> np.ndarray:
        return self._drive_by_rule(blind=True)

    def next_stop_line(self, world: int) -> int:
        """The lane that starts there, or -1."""
        line = self.stages[world].course.stop_lines[self.episodes[world].next_stop_line]
        return int(line.lane)

    def advice(self, world: int, top_mps: float) -> Advice:
        stage, light = self.stages[world], self.light_of(world, self.next_stop_line(world))
        records = self.episodes[world], self.actors[world], *self._scratch
        arguments = stage.town, stage.course, self.rules, *records, int(light), top_mps
        advice = Advice(*self._call(advise, *arguments))
        if not self.rules.has_hazards:
            return advice
        steer, pedal = self._plan(slice(world, world + 1), stage, top_mps)[0].tolist()
        return advice._replace(steer=steer, pedal=pedal)

    @abstractmethod
    def light_of(self, world: int, lane: int) -> Light: ...

    @abstractmethod
    def snapshot(self) -> list[np.ndarray]: ...

    @abstractmethod
    def restore(self, snapshot: list[np.ndarray]) -> None: ...

    @abstractmethod
    def _start(self, episodes: dict[int, tuple[int, int]]) -> None: ...

    @abstractmethod
    def _step(self, actions: np.ndarray, worlds: np.ndarray) -> None: ...

    @abstractmethod
    def _draw(self, frame: Frame, views: np.ndarray, changed: np.ndarray | None) -> None:
        """Clear the `views` and draw them, or at least those that have `changed`."""

    @abstractmethod
    def _drive_by_rule(self, *, blind: bool) -> np.ndarray: ...
