"""One world in CARLA, whose clock and actors paddock controls."""

import numpy as np

from paddock.driving.carla import readings
from paddock.driving.carla.bodies import Bodies
from paddock.driving.carla.connection import connect, leaving_on_failure
from paddock.driving.carla.ego import Ego
from paddock.driving.carla.lights import Lights
from paddock.driving.carla.mirrored import MirroredSimulator
from paddock.driving.routes.stage import Stage
from paddock.driving.settings import CarlaSettings, TrafficSettings
from paddock.driving.sim.ego import jolted
from paddock.driving.task.birds_eye import Frame
from paddock.driving.task.state import EGO, STEP_S, Outcome, Rules
from paddock.runtime import heartbeat

# The ego drops onto the road and the sensor connects. As in CaRL, no driver sees these.
_SETTLING_STEPS = 20
# CARLA never repeats a step exactly, so a route is blamed for two deaths within one such stretch.
_STRETCH_M = 20


class CarlaSimulator(MirroredSimulator):
    """It takes over the process's connection from any earlier one."""

    @leaving_on_failure()
    def __init__(
        self, stage: Stage, traffic: TrafficSettings, settings: CarlaSettings, rules: Rules
    ) -> None:
        super().__init__(stage, traffic, rules)
        records = self._records
        self._ticks, self._has_vehicles = settings.ticks_per_step, traffic.vehicles > 0
        self.connection = connect(STEP_S / self._ticks)
        is_new_town = self.connection.enter(stage)
        self._light_actors = readings.lights_in(self.connection.world)
        lanes = list(map(readings.lanes_of, self._light_actors))
        self.lights = Lights(lanes, stage.town, records.lights)
        if is_new_town and rules.signals and (odd := self.lights.disagreement):
            warning = f"In {stage.town_name}, {odd}. Drivers are shown green there."
            heartbeat.announce("lights_unmatched", warning=warning)
        self._bodies = Bodies(
            self.connection, records.plan.actors[0], self.actors[0], rules.signals
        )

    @leaving_on_failure()
    def _start(self, episodes: dict[int, tuple[int, int]]) -> None:
        for route, seed in episodes.values():
            self._enter_route(route, seed)
            with heartbeat.working_on(work := f"{self.route_name(0)}, at its start"):
                if heartbeat.is_fatal(work) or not self._set_up(seed):
                    self.abandon(0)

    def _set_up(self, seed: int) -> bool:
        # A large town loads its tiles around the hero, and the traffic manager builds its map.
        with self.connection.loading():
            if not (ego_id := self._bodies.begin(seed)):
                print(f"There is no room for the ego at the start of {self.route_name(0)}.")
                return False
            self.ego = Ego(self.connection, ego_id)
            if self._has_vehicles:
                self.connection.traffic_manager.set_random_device_seed(seed % 2**31)
            self.connection.tick()
        self._bodies.spawn_missing()
        for _ in range(_SETTLING_STEPS):
            self.hold_still()
        return True

    def hold_still(self) -> None:
        """Let a step pass before the episode's first."""
        self._advance([self.ego.control(0.0, -1.0)])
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
        self._note_action(steer, pedal)
        self._records.advance_plan(starts=False)
        self._bodies.spawn_missing()
        world = self._records.plan.worlds[0]
        steer, pedal = map(float, jolted(world, steer, pedal))
        control = self.ego.control(self.raw_steer(steer, self.ego.locks_deg), pedal)
        self._advance([control, *self._bodies.walking_orders()])

        impact_mps = self._note_motion()
        episode["events"] = self.ego.collisions(ego, impact_mps, episode["steps"] * STEP_S)
        episode["events"], world["events"] = episode["events"] | world["events"], 0
        self._records.take_stock(False, impact_mps)

    def _advance(self, commands: list[object]) -> None:
        self.connection.client.apply_batch_sync(commands)
        for _ in range(self._ticks):
            snapshot = self.connection.tick()
        self._bodies.read(snapshot)
        self.lights.show(list(map(readings.state_of, self._light_actors)))
        self.gears[0] = self.ego.actor.get_control().gear if self.ego.actor.is_alive else 0

    @leaving_on_failure()
    def _draw(self, frame: Frame, views: np.ndarray, changed: np.ndarray | None) -> None:
        self._bodies.read_lamps()
        super()._draw(frame, views, changed)
