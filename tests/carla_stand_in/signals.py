"""Traffic lights and speed signs, where the official client's map reader finds their lanes."""

import cmath
import itertools
import math
import re
from collections import defaultdict
from xml.etree import ElementTree

import numpy as np
from actors import Actor

RED, YELLOW, GREEN = range(3)
_NEXT = {GREEN: YELLOW, YELLOW: RED}
_BEFORE_JUNCTION_M = 3.0


def _pose(point):
    spot, way = point.transform.location, point.transform.get_forward_vector()
    return complex(spot.x, spot.y), cmath.rect(1, math.atan2(way.y, way.x))


class Light(Actor):
    """Its box is its trigger volume, which lies across its lanes before the junction."""

    def __init__(self, number, signal, points):
        self.stops = list(map(_pose, points))
        first, way = self.stops[0]
        rights_m = [((place - first) / way).imag for place, _ in self.stops]
        middle = first + way * complex(-_BEFORE_JUNCTION_M, (min(rights_m) + max(rights_m)) / 2)
        z, description = points[0].transform.location.z, [0, "traffic.traffic_light", []]
        super().__init__(number, description, middle, z, cmath.phase(1j * way))
        self.half_sizes = [(max(rights_m) - min(rights_m)) / 2 + 0.8, 1.5, 1.0]
        self.signal, self.times_s = signal, {GREEN: 10.0, YELLOW: 3.0, RED: 2.0}
        self.state, self.elapsed_s = RED, 0.0


class Group:
    """A junction's lights take turns. As in CARLA, setting one's state does not move the cycle."""

    def __init__(self, lights):
        self.lights = lights
        self.reset()

    def reset(self):
        for light in self.lights:
            light.state, light.elapsed_s = RED, 0.0
        self._turn, self._stage, self.lights[0].state = 0, GREEN, GREEN

    def step(self, dt_s):
        light = self.lights[self._turn]
        light.elapsed_s += dt_s
        if light.elapsed_s > light.times_s[self._stage]:
            light.elapsed_s = 0.0
            self._turn = (self._turn + (self._stage == RED)) % len(self.lights)
            self._stage = self.lights[self._turn].state = _NEXT.get(self._stage, GREEN)


class Signals:
    def __init__(self, town, opendrive, ids):
        held, by_junction = defaultdict(list), defaultdict(list)
        for mark in town.get_all_landmarks_of_type("1000001"):
            for first, last in mark.get_lane_validities():
                for lane in set(range(min(first, last), max(first, last) + 1)) - {0}:
                    if point := town.get_waypoint_xodr(mark.road_id, lane, mark.s):
                        held[mark.id].append(point)
        self.lights = [Light(next(ids), signal, points) for signal, points in held.items()]
        for light in self.lights:
            point = held[light.signal][0]
            ahead = itertools.chain([point], *(point.next(distance) for distance in (2, 6, 12)))
            by_junction[next((e.junction_id for e in ahead if e.is_junction), None)].append(light)
        self.groups = list(map(Group, by_junction.values()))
        self._stops = _Lines([(*stop, light) for light in self.lights for stop in light.stops])
        self._limits = _Lines(list(_speed_signs(town, opendrive)))

    def light_before(self, car):
        return self._stops.ahead_of(car, 2, 10)

    def limit_kmh(self, car):
        """A car keeps the limit of the last sign that it has passed."""
        return self._limits.ahead_of(car, -2, 2) or car.limit_kmh


class _Lines:
    """Each lies across one lane, and has a place, a direction and a value."""

    def __init__(self, lines):
        self._lines, self._places = lines, np.array([place for place, _, _ in lines])

    def ahead_of(self, car, from_m, to_m):
        for index in np.flatnonzero(np.abs(self._places - car.place) < to_m + 2):
            place, way, value = self._lines[index]
            gap = (place - car.place) / way
            if from_m < gap.real < to_m and abs(gap.imag) < 2 and (car.way / way).real > 0.8:
                return value
        return None


def _speed_signs(town, opendrive):
    for road in ElementTree.fromstring(opendrive).iter("road"):
        for sign in road.iterfind("objects/object"):
            if named := re.match(r"(?i)speed\D*(\d+)", sign.get("name", "")):
                side, s = int(math.copysign(1, float(sign.get("t")))), float(sign.get("s"))
                for lane in range(side, 9 * side, side):
                    if point := town.get_waypoint_xodr(int(road.get("id")), lane, s):
                        yield *_pose(point), float(named[1])
