"""Place scenarios along a route: those of a route file, or new ones."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from paddock.driving.maps.town import Command, Signal, Town
from paddock.driving.routes.course import Script
from paddock.driving.routes.files import Scenario, read_scenario

_TRIGGER_REACH_M = 5.0
_JUNCTION_REACH_M = 60.0
_CROSSING_AHEAD_M, _CYCLIST_PAST_JUNCTION_M = 12.0, 8.0
# Rivals appear this far before the junction, or midway along a short lane, but no nearer.
_SOURCE_M, _LEAST_SOURCE_M = 35.0, 12.0
# When new ones are placed: the room before the first, and between two.
_LEAD_IN_M, _APART_M = 30.0, 40.0
# And the stretch around the trigger that must be free of junctions.
_STREET_M = {
    Script.ControlLoss: (5, 35),
    Script.HardBreakRoute: (25, 35),
    Script.DynamicObjectCrossing: (15, 25),
}
_BEFORE_JUNCTION_M = 10.0


class Placed(NamedTuple):
    """A `SCENARIO` record."""

    script: int
    trigger_m: float
    scene_m: float
    side: int = 1
    own_lane: int = -1
    rival_lane: int = -1
    source_point: int = -1


NEVER_REACHED = Placed(0, 1e9, 1e9)


class Way(NamedTuple):
    """A route that has been matched to its town."""

    town: Town
    waypoints: np.ndarray
    gates: list[tuple[int, float]]
    """The lanes that it enters, with the distance of each."""

    def place_all(self, elements: Iterable[Element]) -> tuple[list[Placed], list[str]]:
        """Those that can run, in order along the route, and the types of those that cannot."""
        placed: list[Placed] = []
        unsupported = []
        for scenario in map(read_scenario, elements):
            if scenario.type not in Script.__members__:
                unsupported.append(scenario.type)
                continue
            at_m = self._trigger_m(scenario, after_m=placed[-1].trigger_m if placed else 0)
            if at_m is not None and (fitted := self._fit(scenario, at_m)):
                placed.append(fitted)
            else:
                unsupported.append(f"{scenario.type} (it does not fit at its trigger)")
        return sorted(placed, key=lambda each: each.scene_m), unsupported

    def invent(self, rng: np.random.Generator, every_m: float) -> Iterator[Element]:
        """As CaRL does it: each stretch gets the first type that fits, in a random order."""
        counts: Counter[str] = Counter()
        free_m = _LEAD_IN_M
        for start_m in np.arange(0, len(self.waypoints), every_m):
            end_m = min(start_m + every_m, len(self.waypoints) - _APART_M)
            fits = (
                self._fit(Scenario(script.name, None, side=side), at_m)
                for script in map(Script, rng.permutation(len(Script)))
                for at_m in self._candidates(script, max(start_m, free_m), end_m)
                for side in self._sides(script, rng)
            )
            if placed := next(filter(None, fits), None):
                name = Script(placed.script).name
                yield self._element(placed, f"{name}_{counts[name]:02d}")
                counts[name] += 1
                free_m = placed.scene_m + _APART_M

    def _candidates(self, script: Script, from_m: float, to_m: float) -> list[int]:
        if script not in _STREET_M:
            before_m = (at_m - _BEFORE_JUNCTION_M for _, at_m in self._entries())
            return [int(each) for each in before_m if from_m <= each < to_m]
        lanes = self.town.lanes[self.town.points["lane"][self.waypoints["point"]]]
        busy = (lanes["junction"] >= 0) | (self.waypoints["command"] >= Command.CHANGE_LEFT)
        behind_m, ahead_m = _STREET_M[script]
        places_m = range(int(from_m), int(to_m), 5)
        return [each for each in places_m if not busy[each - behind_m : each + ahead_m].any()]

    @staticmethod
    def _sides(script: Script, rng: np.random.Generator) -> list[int]:
        either = script == Script.OppositeVehicleRunningRedLight
        return rng.permutation([-1, 1]).tolist() if either else [1]

    def _element(self, placed: Placed, name: str) -> Element:
        script, waypoint = Script(placed.script), self.waypoints[int(placed.trigger_m)]
        element = Element("scenario", name=name, type=script.name)
        pose = {key: waypoint[key] for key in "xyz"}
        pose["yaw"] = np.degrees(np.arctan2(waypoint["sin"], waypoint["cos"]))
        SubElement(element, "trigger_point", {key: f"{each:z.1f}" for key, each in pose.items()})
        if script == Script.DynamicObjectCrossing:
            SubElement(element, "distance", value=f"{placed.scene_m - placed.trigger_m:g}")
        if script in (Script.DynamicObjectCrossing, Script.OppositeVehicleRunningRedLight):
            SubElement(element, "direction", value="right" if placed.side > 0 else "left")
        return element

    def _trigger_m(self, scenario: Scenario, after_m: float) -> int | None:
        """A route may pass a place twice. The first pass after the last scenario is meant."""
        if scenario.trigger is None:
            return None
        x, y, yaw_deg = scenario.trigger
        yaw_rad, waypoints = np.radians(yaw_deg), self.waypoints
        distances_m = np.hypot(waypoints["x"] - x, waypoints["y"] - y)
        opposed = waypoints["cos"] * np.cos(yaw_rad) + waypoints["sin"] * np.sin(yaw_rad) < 0.5
        near = np.flatnonzero((distances_m < _TRIGGER_REACH_M) & ~opposed)
        if not len(near):
            return None
        passes = np.split(near, np.flatnonzero(np.diff(near) > 1) + 1)
        places_m = [int(each[distances_m[each].argmin()]) for each in passes]
        return next((each for each in places_m if each > after_m), places_m[0])

    def _entries(self) -> list[tuple[int, float]]:
        return [gate for gate in self.gates if self.town.lanes["junction"][gate[0]] >= 0]

    def _fit(self, scenario: Scenario, at_m: int) -> Placed | None:
        script, side = Script[scenario.type], scenario.side
        placed: Placed | None
        if script in _STREET_M:
            given = script == Script.DynamicObjectCrossing and scenario.distance_m is not None
            ahead_m = max(scenario.distance_m or 0, 0) if given else _CROSSING_AHEAD_M
            placed = Placed(script, at_m, at_m + ahead_m, side)
        else:
            placed = self._fit_at_junction(script, at_m, side)
        return placed if placed and placed.scene_m < len(self.waypoints) - 1 else None

    def _fit_at_junction(self, script: Script, at_m: int, side: int) -> Placed | None:
        # Leaderboard triggers stand on the stop line, which may round to just past it.
        ahead = [each for each in self._entries() if -3 < each[1] - at_m < _JUNCTION_REACH_M]
        if not ahead:
            return None
        own_lane, entry_m = ahead[0]
        lane = self.town.lanes[own_lane]
        if script == Script.VehicleTurningRoute:
            scene_m = entry_m + float(lane["length_m"]) + _CYCLIST_PAST_JUNCTION_M
            turns = lane["command"] != Command.STRAIGHT
            return Placed(script, at_m, scene_m, side) if turns else None
        # The rivals' heading, as a turn from the ego's: those from the right head to its left.
        command, turn = {
            Script.SignalizedJunctionLeftTurn: (Command.LEFT, -1),
            Script.SignalizedJunctionRightTurn: (Command.RIGHT, 1j),
            Script.OppositeVehicleRunningRedLight: (lane["command"], -side * 1j),
        }[script]
        if lane["signal"] != Signal.LIGHT or lane["command"] != command:
            return None
        first = lane["first_conflict"]
        for rival in self.town.conflicts["lane"][first : first + lane["conflict_count"]].tolist():
            relative = self._direction(rival) / self._direction(own_lane)
            goes_straight = self.town.lanes["command"][rival] == Command.STRAIGHT
            source = (
                self._source_point(rival)
                if goes_straight and (relative / turn).real > 0.7
                else None
            )
            if source is not None:
                return Placed(script, at_m, entry_m, side, own_lane, rival, source)
        return None

    def _direction(self, lane: int) -> complex:
        start = self.town.points_of(lane)[0]
        return complex(start["cos"], start["sin"])

    def _source_point(self, rival: int) -> int | None:
        lanes = self.town.lanes
        links = np.flatnonzero(self.town.successors == rival)
        for lane in lanes[np.searchsorted(lanes["first_successor"], links, "right") - 1]:
            before_m = min(_SOURCE_M, lane["length_m"] / 2)
            if before_m >= _LEAST_SOURCE_M:
                return int(lane["last_point"] - before_m / lane["spacing_m"])
        return None
