"""The stand-in's town and what is in it. Bodies report their contacts, and pass through."""

import math

import carla
from actors import Actor
from signals import Signals

_ABOVE_GROUND_M = 5.0
"""Scenarios keep their actors far below the road until they need them."""


class World:
    def __init__(self, name, opendrive, ids):
        self.name, self.opendrive, self._ids = name, opendrive, ids
        self.map = carla.Map(name, opendrive)
        self.signals = Signals(self.map, opendrive, ids)
        self.spectator = Actor(next(ids), [0, "spectator", []])
        self.actors = {each.id: each for each in (*self.signals.lights, self.spectator)}
        self.has_kerbs, self._steps = False, 0

    def bodies(self):
        return [each for each in self.actors.values() if each.is_solid]

    def spawn(self, description, transform, parent=0):
        """None if something is in the way."""
        actor = Actor(next(self._ids), description, parent=parent)
        self.put(actor, *transform)
        if actor.is_solid and self.contacts(actor):
            return None
        self.actors[actor.id] = actor
        return actor

    def put(self, actor, location, rotation=None):
        actor.place, actor.z = complex(*location[:2]), location[2]
        if rotation:
            actor.yaw_rad = math.radians(rotation[1])
        if actor.is_solid:
            self._settle(actor)

    def _settle(self, actor):
        ground_m = self._lane_at(actor).transform.location.z
        if abs(actor.z - ground_m) < _ABOVE_GROUND_M:
            actor.z = ground_m + actor.half_sizes[2] - actor.above_m

    def _lane_at(self, actor, kind=carla.LaneType.Driving):
        spot = carla.Location(actor.place.real, actor.place.imag, actor.z)
        return self.map.get_waypoint(spot, lane_type=kind)

    def contacts(self, actor):
        near = (each for each in self.bodies() if abs(each.place - actor.place) < 6)
        return [each for each in near if each is not actor and each.touches(actor)]

    def step(self, dt_s):
        self._steps += 1
        for group in self.signals.groups:
            group.step(dt_s)
        for actor in self.bodies():
            if not actor.has_physics:
                continue
            if actor.kind == "walker" and self.has_kerbs:
                self._walk_up_to_a_kerb(actor, dt_s)
            else:
                actor.move(dt_s)
            if actor.speed_mps and self._steps % 2 == 0:
                self._settle(actor)
                actor.limit_kmh = self.signals.limit_kmh(actor)

    def _walk_up_to_a_kerb(self, walker, dt_s):
        """In CARLA, one under direct control sticks there (its issue 4291)."""
        before, kind = walker.place, self._lane_at(walker, carla.LaneType.Any).lane_type
        walker.move(dt_s)
        if self._lane_at(walker, carla.LaneType.Any).lane_type != kind:
            walker.place = before
