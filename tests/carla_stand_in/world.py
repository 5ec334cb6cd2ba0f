"""The stand-in's world, in CARLA's units. It shares no code with paddock.

Cars are bicycles with the lock and steering curve of CARLA's, and pedals unlike paddock's. Lights
stand where the official client's map reader finds them.
"""

import cmath
import itertools
import math
from collections import defaultdict
from dataclasses import dataclass, field

import carla
import numpy as np

FULL_LOCK_DEG, WHEELBASE_M = 70.0, 2.9
STEERING_CURVE = [[0.0, 1.0], [20.0, 0.9], [60.0, 0.8], [120.0, 0.7]]  # By km/h.
RED, YELLOW, GREEN = range(3)
GREEN_S, YELLOW_S, RED_S = 6.0, 3.0, 1.0
# By the start of a blueprint's id: the box's centre above the origin, and its half sizes.
BOXES = {
    "vehicle": (0.75, [2.44, 0.92, 0.75]),
    "walker": (0.0, [0.2, 0.2, 0.93]),
    "static": (1.0, [0.5, 0.5, 1.0]),
}


@dataclass
class Actor:
    id: int
    description: list
    place: complex
    z: float = 0.0
    yaw_rad: float = 0.0
    parent: int = 0
    speed_mps: float = 0.0
    control: list = field(default_factory=lambda: [0.0, 0.0, 0.0, False, False, False, 0])
    lamps: int = 0
    # Of a light.
    signal: str = ""
    turn: int = 0
    turns: int = 1

    @property
    def kind(self):
        return self.description[1].partition(".")[0]

    @property
    def way(self):
        return cmath.rect(1, self.yaw_rad)

    def touches(self, other):
        sizes = [BOXES[each.kind][1] for each in (self, other)]
        for axis in (self.way, 1j * self.way, other.way, 1j * other.way):
            reach_m = sum(
                length * abs((each.way / axis).real) + width * abs((each.way / axis).imag)
                for each, (length, width, _) in zip((self, other), sizes, strict=True)
            )
            if abs(((other.place - self.place) / axis).real) > reach_m:
                return False
        return True


class World:
    def __init__(self, name, opendrive, ids):
        self.name, self.opendrive, self._ids = name, opendrive, ids
        self.map = carla.Map(name, opendrive)
        self.actors, self.clock_s = {}, 0.0
        self._stops = []
        """Where each light holds a lane: place, direction and light."""
        lights, by_junction = {}, defaultdict(list)
        for mark in self.map.get_all_landmarks_of_type("1000001"):
            if mark.id not in lights:
                spot = mark.transform.location
                lights[mark.id] = self._add([0, "traffic.traffic_light", []], spot.x + 1j * spot.y)
                lights[mark.id].signal = mark.id
            for first, last in mark.get_lane_validities():
                for lane in set(range(min(first, last), max(first, last) + 1)) - {0}:
                    if point := self.map.get_waypoint_xodr(mark.road_id, lane, mark.s):
                        self._hold(point, lights[mark.id], by_junction)
        for group in by_junction.values():
            for turn, light in enumerate(group):
                light.turn, light.turns = turn, len(group)
        self._stop_places = np.array([place for place, _, _ in self._stops])

    def _hold(self, point, light, by_junction):
        spot, way = point.transform.location, point.transform.get_forward_vector()
        self._stops.append((spot.x + 1j * spot.y, way.x + 1j * way.y, light))
        ahead = itertools.chain([point], *(point.next(distance) for distance in (2, 6, 12)))
        junction = next((each.junction_id for each in ahead if each.is_junction), None)
        if not any(light in group for group in by_junction.values()):
            by_junction[junction].append(light)

    def _add(self, *fields, **more):
        actor = Actor(next(self._ids), *fields, **more)
        self.actors[actor.id] = actor
        return actor

    def bodies(self):
        return [each for each in self.actors.values() if each.kind in BOXES]

    def spawn(self, description, transform, parent=0):
        """None if something is in the way."""
        (x, y, z), (_, yaw_deg, _) = transform
        actor = self._add(description, x + 1j * y, z, math.radians(yaw_deg), parent)
        if actor.kind in BOXES:
            above_m, (_, _, half_height_m) = BOXES[actor.kind]
            ground_m = self.map.get_waypoint(carla.Location(x, y, z)).transform.location.z
            actor.z = ground_m + half_height_m - above_m
            if self.contacts(actor):
                del self.actors[actor.id]
                return None
        return actor

    def contacts(self, actor):
        near = (each for each in self.bodies() if abs(each.place - actor.place) < 6)
        return [each for each in near if each is not actor and each.touches(actor)]

    def light_state(self, light):
        """With the time that it has been in that state."""
        turn, into_s = divmod(self.clock_s, GREEN_S + YELLOW_S + RED_S)
        if turn % light.turns != light.turn or into_s >= GREEN_S + YELLOW_S:
            return RED, 0.0
        return (GREEN, into_s) if into_s < GREEN_S else (YELLOW, into_s - GREEN_S)

    def light_before(self, car):
        for index in np.flatnonzero(np.abs(self._stop_places - car.place) < 10):
            place, way, light = self._stops[index]
            gap = (place - car.place) / way
            if gap.real > 2 and abs(gap.imag) < 2 and (car.way / way).real > 0.8:
                return light
        return None

    def step(self, dt_s):
        self.clock_s += dt_s
        for actor in self.bodies():
            if actor.kind == "vehicle":
                throttle, steer, brake, *_ = actor.control
                drive_mps2 = 4.4 * throttle - 7.5 * brake - 0.03 * actor.speed_mps
                actor.speed_mps = max(actor.speed_mps + drive_mps2 * dt_s, 0.0)
                share = np.interp(3.6 * actor.speed_mps, *zip(*STEERING_CURVE, strict=True))
                slip_rad = math.atan(math.tan(math.radians(steer * FULL_LOCK_DEG * share)) / 2)
                actor.place += actor.speed_mps * dt_s * cmath.rect(1, actor.yaw_rad + slip_rad)
                actor.yaw_rad += actor.speed_mps * dt_s * math.sin(slip_rad) / (WHEELBASE_M / 2)
            else:
                actor.place += actor.speed_mps * dt_s * actor.way
