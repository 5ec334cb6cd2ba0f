"""Keep an actor in CARLA for each that `sim.spawning` calls for, and read where they really are."""

import math
from typing import Any

import carla
import numpy as np

from paddock.driving.carla.connection import Connection
from paddock.driving.carla.readings import lamps_by_id
from paddock.driving.task.kernels import Record
from paddock.driving.task.state import EGO, STEP_S, Kind

_EGO, _BOX = "vehicle.lincoln.mkz_2020", "static.prop.vendingmachine"
# Above the road, so as not to be born inside it. A walker's origin is at its waist.
_LIFTS_M = {Kind.VEHICLE: 0.4, Kind.WALKER: 1.2, Kind.STATIC: 0.0}
_EGO_LIFTS_M = (0.4, 1.5)
_ABYSS_M = 100.0
_STUCK_M = 0.75
_LOST_M, _CATCH_UP_S, _SPRINT_MPS = 3.0, 5 * STEP_S, 4.0


class Bodies:
    """`wanted` and `real` have a record per slot. Vehicles are the traffic manager's to drive."""

    def __init__(
        self, connection: Connection, wanted: np.ndarray, real: np.ndarray, signals: bool
    ) -> None:
        self._connection, self._wanted, self._real = connection, wanted, real
        self._signals = signals
        library = sorted(connection.world.get_blueprint_library(), key=lambda each: each.id)
        self._blueprints = {
            Kind.VEHICLE: [each for each in library if _is_car(each)],
            Kind.WALKER: [each for each in library if each.id.startswith("walker.pedestrian.")],
            Kind.STATIC: [each for each in library if each.id == _BOX],
        }
        for each in self._blueprints[Kind.WALKER]:
            each.set_attribute("is_invincible", "false")
        self._ego = connection.world.get_blueprint_library().find(_EGO)
        self._ego.set_attribute("role_name", "hero")  # Large towns are loaded around the hero.
        self._ids: dict[int, int] = {}
        self._offsets_m: dict[int, tuple[float, float]] = {}
        """From an actor's origin, forward to its box's centre and up to its box's floor."""

    def begin(self, seed: int) -> int:
        """Start afresh with only the ego. Returns its id, or 0 if there is no room for it."""
        self._connection.clear()
        self._ids.clear()
        self._real.view(np.uint8)[:] = 0
        self._random = np.random.default_rng(seed)
        for lift_m in _EGO_LIFTS_M:
            command = carla.command.SpawnActor(self._ego, _transform(self._wanted[EGO], lift_m))
            if self._spawn({EGO: command}):
                return self._ids[EGO]
        return 0

    def spawn_missing(self) -> None:
        """Remove and add actors."""
        wanted = self._wanted
        self._remove([slot for slot in self._ids if wanted[slot]["kind"] == Kind.ABSENT])
        commands = {}
        for slot in set(np.flatnonzero(wanted["kind"]).tolist()) - set(self._ids):
            choices = self._blueprints[kind := Kind(wanted[slot]["kind"])]
            blueprint = choices[self._random.integers(len(choices))]
            command = carla.command.SpawnActor(blueprint, _transform(wanted[slot], _LIFTS_M[kind]))
            if kind == Kind.VEHICLE:
                port = self._connection.traffic_manager.get_port()
                command.then(carla.command.SetAutopilot(carla.command.FutureActor, True, port))
            commands[slot] = command
        for slot, actor in self._spawn(commands).items():
            if wanted[slot]["kind"] == Kind.VEHICLE:
                self._instruct(actor)
        wanted["kind"][[slot for slot in commands if slot not in self._ids]] = Kind.ABSENT

    def _instruct(self, car: Any) -> None:
        manager = self._connection.traffic_manager
        manager.update_vehicle_lights(car, True)
        if not self._signals:
            manager.ignore_lights_percentage(car, 100)
            manager.ignore_signs_percentage(car, 100)

    def _spawn(self, commands: dict[int, Any]) -> dict[int, Any]:
        ids = self._connection.spawn(list(commands.values()))
        slots = {each: slot for slot, each in zip(commands, ids, strict=True) if each}
        actors = self._connection.world.get_actors(list(slots)) if slots else []
        spawned = {slots[actor.id]: actor for actor in actors}
        for slot, actor in spawned.items():
            box, real = actor.bounding_box, self._real[slot]
            real["half_length_m"], real["half_width_m"] = box.extent.x, box.extent.y
            self._offsets_m[slot] = box.location.x, box.location.z - box.extent.z
            self._ids[slot] = actor.id
        return spawned

    def _remove(self, slots: list[int]) -> None:
        self._connection.destroy([self._ids.pop(slot) for slot in slots])
        self._real["kind"][slots] = Kind.ABSENT

    def walking_orders(self) -> list[Any]:
        """Each walker goes the way that it is meant to, and makes up for any drift."""
        orders = []
        for slot in np.flatnonzero(self._real["kind"] == Kind.WALKER).tolist():
            wanted = self._wanted[slot]
            if abs(self._drift(slot)) > _STUCK_M + wanted["speed_mps"] * STEP_S:
                # CARLA's walkers stick at kerbs (its issue 4291), so this one is lifted over.
                place = _transform(wanted, _LIFTS_M[Kind.WALKER])
                orders.append(carla.command.ApplyTransform(self._ids[slot], place))
                continue
            velocity = wanted["speed_mps"] * complex(wanted["cos"], wanted["sin"])
            velocity += (self._drift(slot) - velocity * STEP_S) / _CATCH_UP_S
            way = velocity / abs(velocity) if velocity else 1
            direction, speed_mps = carla.Vector3D(way.real, way.imag, 0), abs(velocity)
            control = carla.WalkerControl(direction, min(speed_mps, _SPRINT_MPS), False)
            orders.append(carla.command.ApplyWalkerControl(self._ids[slot], control))
        return orders

    def _drift(self, slot: int) -> complex:
        wanted, real = self._wanted[slot], self._real[slot]
        return complex(wanted["x"] - real["x"], wanted["y"] - real["y"])

    def read(self, snapshot: Any) -> None:
        gone, lost = [], []
        for slot, actor_id in self._ids.items():
            if (actor := snapshot.find(actor_id)) is None:
                gone.append(slot)
                continue
            pose, velocity = actor.get_transform(), actor.get_velocity()
            place, yaw_rad = pose.location, math.radians(pose.rotation.yaw)
            real, (ahead_m, up_m) = self._real[slot], self._offsets_m[slot]
            real["cos"], real["sin"] = cos, sin = math.cos(yaw_rad), math.sin(yaw_rad)
            real["x"], real["y"] = place.x + ahead_m * cos, place.y + ahead_m * sin
            real["z"], real["speed_mps"] = place.z + up_m, math.hypot(velocity.x, velocity.y)
            real["kind"] = self._wanted[slot]["kind"]
            if real["kind"] == Kind.VEHICLE:
                self._wanted[slot] = real
            elif max(abs(self._drift(slot)), self._wanted[slot]["z"] - real["z"]) > _LOST_M:
                lost.append(slot)
        if EGO in gone:  # It has fallen off the world, which the referee takes for a deviation.
            self._real[EGO]["z"] -= _ABYSS_M
            gone.remove(EGO)
        # One that is lost is still wanted, and so is spawned again where it should be.
        self._remove([*gone, *lost])
        self._wanted["kind"][gone] = Kind.ABSENT

    def read_lamps(self) -> None:
        lamps = lamps_by_id(self._connection.world)
        for slot, actor_id in self._ids.items():
            self._real[slot]["lamps"] = lamps.get(actor_id, 0)


def _is_car(blueprint: Any) -> bool:
    has_type = blueprint.has_attribute("base_type")
    return has_type and blueprint.get_attribute("base_type").as_str() == "car"


def _transform(actor: Record, lift_m: float) -> Any:
    place = carla.Location(float(actor["x"]), float(actor["y"]), float(actor["z"]) + lift_m)
    yaw_deg = math.degrees(math.atan2(actor["sin"], actor["cos"]))
    return carla.Transform(place, carla.Rotation(yaw=yaw_deg))
