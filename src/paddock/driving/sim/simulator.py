"""The embedded simulator: many worlds, stepped by one kernel call per town."""

import functools
import zlib
from collections.abc import Sequence

import numpy as np

from paddock.driving.routes.stage import Stage
from paddock.driving.settings import TrafficSettings
from paddock.driving.sim.lights import clock_s, light_state
from paddock.driving.sim.occupancy import Occupancy
from paddock.driving.sim.runner.kernel import Runner, run_scenarios
from paddock.driving.sim.state import Eraser, Worlds
from paddock.driving.sim.upgrade import rejoin_routes, restore_version_1
from paddock.driving.sim.views import draw_views
from paddock.driving.sim.world import Batch, advance, drive_by_rule
from paddock.driving.task.birds_eye import Frame
from paddock.driving.task.simulator import Simulator, blank_lights
from paddock.driving.task.state import Light, Outcome, Rules
from paddock.errors import InputError
from paddock.runtime import heartbeat

_CACHED_BYTES = 2**17


class EmbeddedSimulator(Simulator):
    """When `careful`, it advances one world at a time, with the same result."""

    deterministic = True

    def __init__(
        self,
        stages: Sequence[Stage],
        traffic: TrafficSettings,
        rules: Rules,
        car_spread: float = 0.0,
    ) -> None:
        self.state, is_ambient = Worlds.blank(stages, traffic), traffic.background == "ambient"
        self._erase = Eraser(self.state)
        super().__init__(stages, rules, self.state.episodes, self.state.actors)
        self._none = np.zeros(len(stages), bool)
        self._batches: list[tuple[slice, Batch]] = []
        self._runners: dict[int, Runner] = {}
        """By their first world."""
        for rows, stage in self._runs:
            batch = Batch(
                stage.town,
                stage.course,
                self.rules,
                traffic.radius_m,
                is_ambient,
                car_spread,
                Worlds(*(array[rows] for array in self.state)),
                self._scenes[rows],
                self._critic_inputs[rows],
                Occupancy.empty(stage.town, self.state),
                near=np.zeros(self.state.actors.shape[1], np.int64),
                in_sight=np.zeros_like(self.state.actors[0]),
            )
            self._batches.append((rows, batch))
            if self.state.running.size or not is_ambient:
                runner = Runner.of(
                    stage.town, stage.course, batch.state, traffic.vehicles, not is_ambient
                )
                self._runners[rows.start] = runner
        self._no_actions = np.zeros((len(stages), 2), np.float32)
        # Loading the kernels is part of starting up, and must not look like a frozen step.
        self._advance(self._no_actions, self._none, self._none)

    def _start(self, episodes: dict[int, tuple[int, int]]) -> None:
        starting = self._none.copy()
        for world, (route, seed) in episodes.items():
            self._erase(world)
            self.episodes["route"][world], self.state.worlds["random_state"][world] = route, seed
            starting[world] = True
        self._advance(self._no_actions, starting, self._none)

    def _step(self, actions: np.ndarray, worlds: np.ndarray) -> None:
        self._advance(actions, self._none, worlds)

    def _advance(self, actions: np.ndarray, starting: np.ndarray, stepping: np.ndarray) -> None:
        if self.careful:
            self._advance_one_by_one(actions, starting, stepping)
            return
        for rows, batch in self._batches:
            self._advance_batch(rows, batch, actions[rows], starting[rows], stepping[rows])

    def _advance_batch(
        self, rows: slice, batch: Batch, actions: np.ndarray, *masks: np.ndarray
    ) -> None:
        if self._runners:
            self._call(run_scenarios, self._runners[rows.start], *masks)
        self._call(advance, batch, actions, *masks)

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
                if route in fatal_routes or heartbeat.is_fatal(work):
                    fatal_routes.add(route)
                    self.abandon(world)
                    continue
                alone = np.arange(len(self.stages)) == world
                masks = (starting & alone)[rows], (stepping & alone)[rows]
                with heartbeat.working_on(work):
                    self._advance_batch(rows, batch, actions[rows], *masks)

    def _draw(self, frame: Frame, views: np.ndarray, changed: np.ndarray | None) -> None:
        # A large view is drawn alone, while clearing it has left it in the cache.
        is_alone = views[0].nbytes > _CACHED_BYTES or not views.flags.c_contiguous
        for rows, batch, lights in self._worlds_to_draw if is_alone else self._towns_to_draw:
            if changed is not None and not changed[rows].any():
                continue
            views[rows].fill(0)
            self._call(draw_views, batch, frame, lights, views[rows])

    @functools.cached_property
    def _towns_to_draw(self) -> list[tuple[slice, Batch, np.ndarray]]:
        return [(rows, each, blank_lights(each.town, self.rules)) for rows, each in self._batches]

    @functools.cached_property
    def _worlds_to_draw(self) -> list[tuple[slice, Batch, np.ndarray]]:
        return [
            (one, batch._replace(state=Worlds(*(array[one] for array in self.state))), lights)
            for rows, batch, lights in self._towns_to_draw
            for one in (slice(world, world + 1) for world in range(rows.start, rows.stop))
        ]

    def light_of(self, world: int, lane: int) -> Light:
        now_s = clock_s(self.state.worlds[world], self.episodes[world])
        return Light(light_state(self.stages[world].town, self.state.worlds[world], lane, now_s))

    def _drive_by_rule(self, *, blind: bool) -> np.ndarray:
        actions = np.zeros((len(self.stages), 2), np.float32)
        for rows, batch in self._batches:
            drive_by_rule(batch, blind, actions[rows])
        return actions

    def snapshot(self) -> list[np.ndarray]:
        return [self._fingerprints, *(array.view(np.uint8).copy() for array in self._arrays())]

    def restore(self, snapshot: list[np.ndarray]) -> None:
        if len(snapshot) == 8 and restore_version_1(self.state, snapshot[1:6]):
            self._scenes.view(np.uint8)[:], self._critic_inputs.view(np.uint8)[:] = snapshot[6:]
            self.start(rejoin_routes(self.state, self.stages))
            return
        # The state is full of indices, and kernels do not check their bounds.
        if not np.array_equal(snapshot[0], self._fingerprints):
            raise InputError(
                "These worlds were saved in other towns or routes, or by another version of the "
                "simulator. Delete the training step's folder to start it afresh."
            )
        for array, saved in zip(self._arrays(), snapshot[1:], strict=True):
            array.view(np.uint8)[:] = saved

    @functools.cached_property
    def _fingerprints(self) -> np.ndarray:
        layout = zlib.crc32(
            str([(each.dtype.descr, each.shape) for each in self._arrays()]).encode()
        )
        return np.array([layout, *(stage.fingerprint for stage in self.stages)])

    def _arrays(self) -> list[np.ndarray]:
        return [*self.state, self._scenes, self._critic_inputs]
