"""The ego in CARLA: its controls, and what it has hit."""

import math
from collections import deque
from typing import Any

import carla

from paddock.driving.carla.connection import Connection
from paddock.driving.carla.readings import steering_locks_deg
from paddock.driving.task.kernels import Record
from paddock.driving.task.state import STANDING_MPS, Event

# CARLA reports a contact in every frame. These are the leaderboard 2.0's rules for counting it.
_SAME_PLACE_M, _SAME_ACTOR_S = 5.0, 5.0


class Ego:
    def __init__(self, connection: Connection, actor_id: int) -> None:
        self._id, world = actor_id, connection.world
        [actor] = world.get_actors([actor_id])
        self.actor, self.locks_deg = actor, steering_locks_deg(actor)

        self.contacts: deque[tuple[int, str]] = deque()
        blueprint = world.get_blueprint_library().find("sensor.other.collision")
        sensor = world.spawn_actor(blueprint, carla.Transform(), attach_to=actor)
        connection.sensors.append(sensor)
        contacts = self.contacts
        sensor.listen(lambda hit: contacts.append((hit.other_actor.id, hit.other_actor.type_id)))
        self._last_id, self._last_s = 0, -math.inf
        self._last_place: complex | None = None

    def control(self, steer: float, pedal: float) -> Any:
        control = carla.VehicleControl(max(pedal, 0.0), steer, max(-pedal, 0.0))
        return carla.command.ApplyVehicleControl(self._id, control)

    def collisions(self, ego: Record, impact_mps: float, now_s: float) -> int:
        """The `Event` bits of new ones. A contact that arrives late counts in the next step."""
        place, events = complex(ego["x"], ego["y"]), 0
        if self._last_place is not None and abs(place - self._last_place) > _SAME_PLACE_M:
            self._last_place = None
        while self.contacts:
            other_id, kind = self.contacts.popleft()
            is_same = other_id == self._last_id and now_s - self._last_s < _SAME_ACTOR_S
            if is_same or self._last_place is not None or impact_mps < STANDING_MPS:
                continue
            if kind.startswith("walker."):
                events |= Event.HIT_WALKER
            elif kind.startswith("vehicle."):
                events |= Event.HIT_VEHICLE
            elif "sidewalk" not in kind:
                events |= Event.HIT_SCENERY
            else:
                continue
            # All scenery has the id 0.
            self._last_id, self._last_s, self._last_place = other_id or -1, now_s, place
        return events
