"""One world in CARLA. Its state is copied into the task's records after every step."""

import math

import numpy as np

from paddock.driving.carla.bodies import Bodies
from paddock.driving.carla.connection import connect, leaving_on_failure
from paddock.driving.carla.ego import Ego
from paddock.driving.carla.lights import Lights
from paddock.driving.carla.records import Records
from paddock.driving.routes.stage import Stage
from paddock.driving.settings import CarlaSettings, TrafficSettings
from paddock.driving.sim.ego import jolted
from paddock.driving.task.birds_eye import Frame
from paddock.driving.task.simulator import Simulator
from paddock.driving.task.state import EGO, STEP_S, Light, Outcome, Rules
from paddock.runtime import heartbeat

# The ego drops onto the road and the sensor connects. As in CaRL, no driver sees these.
_SETTLING_STEPS = 20
# CARLA never repeats a step exactly, so a route is blamed for two deaths within one such stretch.
_STRETCH_M = 20


class CarlaSimulator(Simulator):
    """It takes over the process's connection from any earlier one."""

    deterministic = False

    @leaving_on_failure()
    def __init__(
        self, stage: Stage, traffic: TrafficSettings, settings: CarlaSettings, rules: Rules
    ) -> None:
        self._records = records = Records(stage, traffic, rules)
        super().__init__([stage], rules, records.plan.episodes, records.actors)
        self._scenes, self._critic_inputs = records.scenes, records.critic_inputs
        self._ticks, self._has_vehicles = settings.ticks_per_step, traffic.vehicles > 0
        self.connection = connect(STEP_S / self._ticks)
        is_new_town = self.connection.enter(stage)
        self.lights = Lights(self.connection.world, stage.town, records.lights)
        if is_new_town and rules.signals and (odd := self.lights.disagreement):
            warning = f"In {stage.town_name}, {odd}. Drivers are shown green there."
            heartbeat.announce("lights_unmatched", warning=warning)
        self._bodies = Bodies(
            self.connection, records.plan.actors[0], self.actors[0], rules.signals
        )

    @leaving_on_failure()
    def _start(self, episodes: dict[int, tuple[int, int]]) -> None:
        for route, seed in episodes.values():
            for array in self._records.plan:
                array.view(np.uint8)[:] = 0
            self.episodes["route"], self._records.plan.worlds["random_state"] = route, seed
            self._records.advance_plan(starts=True)
            with heartbeat.working_on(work := f"{self.route_name(0)}, at its start"):
                if heartbeat.is_fatal(work) or not self._set_up(seed):
                    self.abandon(0)

    def _set_up(self, seed: int) -> bool:
        if not (ego_id := self._bodies.begin(seed)):
            print(f"There is no room for the ego at the start of {self.route_name(0)}.")
            return False
        self.ego = Ego(self.connection, ego_id, self.rules.is_mkz)
        if self._has_vehicles:
            self.connection.traffic_manager.set_random_device_seed(seed % 2**31)
        self._bodies.spawn_missing()
        for _ in range(_SETTLING_STEPS):
            self.hold_still()
        return True

    def hold_still(self) -> None:
        """Let a step pass before the episode's first."""
        self._advance([self.ego.control(0.0, -1.0, 0.0)])
        self.ego.contacts.clear()
        self._records.take_stock(True, 0.0)

    @leaving_on_failure()
    def _step(self, actions: np.ndarray, worlds: np.ndarray) -> None:
        episode = self.episodes[0]
        if episode["outcome"] != Outcome.RUNNING:
            return
        work = f"{self.route_name(0)}, past {episode['passed_m'] // _STRETCH_M * _STRETCH_M} m"
        if heartbeat.is_fatal(work):
            self.abandon(0)
            return
        with heartbeat.working_on(work):
            self._drive_on(*actions[0].clip(-1, 1).tolist())

    def _drive_on(self, steer: float, pedal: float) -> None:
        episode, ego = self.episodes[0], self.actors[0, EGO]
        episode["steer_before"], episode["pedal_before"] = episode["steer"], episode["pedal"]
        episode["steer"], episode["pedal"] = steer, pedal
        before_mps, before_way = float(ego["speed_mps"]), complex(ego["cos"], ego["sin"])
        self._records.advance_plan(starts=False)
        self._bodies.spawn_missing()
        world = self._records.plan.worlds[0]
        steer, pedal = map(float, jolted(world, steer, pedal))
        control = self.ego.control(steer, pedal, before_mps)
        self._advance([control, *self._bodies.walking_orders()])

        turn = complex(ego["cos"], ego["sin"]) / before_way
        episode["yaw_rate_rps"] = math.atan2(turn.imag, turn.real) / STEP_S
        episode["acceleration_mps2"] = (ego["speed_mps"] - before_mps) / STEP_S
        impact_mps = max(before_mps, float(ego["speed_mps"]))
        episode["events"] = self.ego.collisions(ego, impact_mps, episode["steps"] * STEP_S)
        episode["events"], world["events"] = episode["events"] | world["events"], 0
        self._records.take_stock(False, impact_mps)

    def _advance(self, commands: list[object]) -> None:
        self.connection.client.apply_batch_sync(commands)
        for _ in range(self._ticks):
            snapshot = self.connection.tick()
        self._bodies.read(snapshot)
        self.lights.read()

    @leaving_on_failure()
    def _draw(self, frame: Frame, views: np.ndarray, changed: np.ndarray | None) -> None:
        self._bodies.read_lamps()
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
