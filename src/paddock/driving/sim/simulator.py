"""Many worlds behind one array interface. Gymnasium's conventions are added in `driving.env`."""

import itertools
import zlib
from collections.abc import Callable, Sequence

import numpy as np

from paddock.driving.maps.town import Signal, Town
from paddock.driving.routes.stage import Stage
from paddock.driving.settings import BirdsEyeSettings, TrafficSettings
from paddock.driving.sim.occupancy import Occupancy
from paddock.driving.sim.state import Worlds
from paddock.driving.sim.views import draw_views
from paddock.driving.sim.world import Batch, advance, drive_by_rule
from paddock.driving.task.birds_eye import CHANNELS, Frame
from paddock.driving.task.kernels import bind
from paddock.driving.task.observation import CRITIC_SIZE, SCENE_SIZE
from paddock.driving.task.state import LIGHT, Outcome, Rules
from paddock.experiment.errors import InputError
from paddock.supervisor import pulse


class Simulator:
    """One world per entry of `stages`. An episode depends only on its route, seed and actions."""

    def __init__(
        self,
        stages: Sequence[Stage],
        traffic: TrafficSettings,
        *,
        strict: bool,
        roach: bool = False,
    ) -> None:
        self.stages, self.rules = list(stages), Rules(strict, traffic.signals, roach)
        has_scenarios = traffic.scenarios and any(stage.scenario_count for stage in stages)
        self.state = Worlds.blank(len(stages), traffic, has_scenarios)
        self.episodes = self.state.episodes
        self.careful = False
        """Advance one world at a time, with the same result, so that a crash can be traced."""
        # A world that has no episode yet must not be stepped.
        self.episodes["outcome"] = Outcome.COMPLETED
        self._scenes = np.zeros((len(stages), SCENE_SIZE), np.float32)
        self._critic_inputs = np.zeros((len(stages), CRITIC_SIZE), np.float32)
        self._none, self._all = np.zeros(len(stages), bool), np.ones(len(stages), bool)
        self._batches: list[tuple[slice, Batch]] = []
        first = 0
        for stage, run in itertools.groupby(stages):
            rows = slice(first, first := first + len(list(run)))
            batch = Batch(
                stage.town,
                stage.course,
                self.rules,
                traffic.radius_m,
                traffic.vehicles,
                Worlds(*(array[rows] for array in self.state)),
                self._scenes[rows],
                self._critic_inputs[rows],
                Occupancy.empty(stage.town, self.state),
                near=np.zeros(self.state.actors.shape[1], np.int64),
                in_sight=np.zeros_like(self.state.actors[0]),
            )
            self._batches.append((rows, batch))
        self._no_actions = np.zeros((len(stages), 2), np.float32)
        self._kernel = bind(advance, batch, self._no_actions, self._none, self._all)
        self._draw_views: Callable[..., None] | None = None
        self._lights: list[np.ndarray] = []
        self._bytes = [array.view(np.uint8).reshape(len(stages), -1) for array in self.state]

    def start(self, episodes: dict[int, tuple[int, int]]) -> None:
        """Begin an episode in some worlds. `episodes` gives each a route and a seed."""
        starting = self._none.copy()
        for world, (route, seed) in episodes.items():
            if not 0 <= route < (routes := len(self.stages[world].route_ids)):
                raise InputError(f"There is no route {route}. Choose from 0 to {routes - 1}.")
            for array in self._bytes:
                array[world] = 0
            self.episodes["route"][world], self.state.worlds["random_state"][world] = route, seed
            starting[world] = True
        self._advance(self._no_actions, starting, self._none)

    def step(self, actions: np.ndarray) -> None:
        """Advance every running episode by a tenth of a second."""
        actions = np.array(actions, np.float32, order="C")
        if actions.shape != (len(self.stages), 2) or not np.isfinite(actions).all():
            raise InputError(
                f"Each of the {len(self.stages)} worlds needs two finite numbers, steer and "
                f"pedal, but the actions are {actions!r}."
            )
        self._advance(actions, self._none, self._all)

    def _advance(self, actions: np.ndarray, starting: np.ndarray, stepping: np.ndarray) -> None:
        if self.careful:
            self._advance_one_by_one(actions, starting, stepping)
            return
        for rows, batch in self._batches:
            self._kernel(batch, actions[rows], starting[rows], stepping[rows])

    def _advance_one_by_one(
        self, actions: np.ndarray, starting: np.ndarray, stepping: np.ndarray
    ) -> None:
        fatal_routes: set[str] = set()
        for rows, batch in self._batches:
            running = self.episodes["outcome"][rows] == Outcome.RUNNING.value
            for world in rows.start + np.flatnonzero(running & (starting | stepping)[rows]):
                # The exact moment is part of the name. A crash that the route causes comes back
                # to it, and kills at random moments never do.
                steps, state = self.episodes["steps"], self.state.worlds["random_state"]
                route = self.route_name(world)
                work = f"{route}, at step {steps[world]} (state {state[world]:x})"
                if route in fatal_routes or pulse.is_fatal(work):
                    fatal_routes.add(route)
                    self.abandon(world)
                    continue
                alone = np.arange(len(self.stages)) == world
                masks = (starting & alone)[rows], (stepping & alone)[rows]
                with pulse.working_on(work):
                    self._kernel(batch, actions[rows], *masks)

    def abandon(self, world: int) -> None:
        """End an episode where it stands, perhaps before it has even been set up."""
        episode = self.episodes[world]
        episode["length_m"] = self.stages[world].course.routes["length_m"][episode["route"]]
        episode["outcome"], episode["reward"], episode["events"] = Outcome.CRASHED, 0, 0

    def route_name(self, world: int) -> str:
        return self.stages[world].route_name(self.episodes["route"][world])

    def observations(self) -> dict[str, np.ndarray]:
        return {"critic_only": self._critic_inputs.copy(), "scene": self._scenes.copy()}

    def birds_eye_views(self, settings: BirdsEyeSettings) -> np.ndarray:
        size_px, frame = settings.size_px, Frame(settings.px_per_m, float(settings.behind_px))
        views = np.zeros((len(self.stages), len(CHANNELS), size_px, size_px), np.uint8)
        if self._draw_views is None:
            self._lights = [self._lights_of(batch.town) for _, batch in self._batches]
            self._draw_views = bind(draw_views, self._batches[0][1], frame, self._lights[0], views)
        for (rows, batch), lights in zip(self._batches, self._lights, strict=True):
            self._draw_views(batch, frame, lights, views[rows])
        return views

    def _lights_of(self, town: Town) -> np.ndarray:
        lanes = np.flatnonzero(self.rules.signals & (town.lanes["signal"] == Signal.LIGHT))
        lights = np.zeros(len(lanes), LIGHT)
        lights["lane"] = lanes
        return lights

    def expert_actions(self) -> np.ndarray:
        return self._drive_by_rule(blind=False)

    def blind_actions(self) -> np.ndarray:
        return self._drive_by_rule(blind=True)

    def _drive_by_rule(self, *, blind: bool) -> np.ndarray:
        actions = np.zeros((len(self.stages), 2), np.float32)
        for rows, batch in self._batches:
            drive_by_rule(batch, blind, actions[rows])
        return actions

    def snapshot(self) -> list[np.ndarray]:
        return [self._fingerprints(), *(array.view(np.uint8).copy() for array in self._arrays())]

    def restore(self, snapshot: list[np.ndarray]) -> None:
        # The state is full of indices, and kernels do not check their bounds.
        if not np.array_equal(snapshot[0], self._fingerprints()):
            raise InputError(
                "These worlds were saved in other towns or routes, or by another version of the "
                "simulator. Delete the training step's folder to start it afresh."
            )
        for array, saved in zip(self._arrays(), snapshot[1:], strict=True):
            array.view(np.uint8)[:] = saved

    def _fingerprints(self) -> np.ndarray:
        layout = zlib.crc32(
            str([(each.dtype.descr, each.shape) for each in self._arrays()]).encode()
        )
        return np.array([layout, *(stage.fingerprint for stage in self.stages)])

    def _arrays(self) -> list[np.ndarray]:
        return [*self.state, self._scenes, self._critic_inputs]
