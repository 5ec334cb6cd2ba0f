"""The questions that scenarios ask of a town. A path is an array of point indices."""

import functools
from collections import defaultdict
from collections.abc import Callable, Container
from enum import Enum

import numpy as np

from paddock.driving.maps.town import Signal, Surface, positions
from paddock.driving.routes.course import TRACK
from paddock.driving.routes.graph import LaneGraph
from paddock.driving.routes.planner import planner_of
from paddock.driving.routes.scenarios.scripts import Skipped

_MOST_LANES_ALONG, _MOST_LANES_ACROSS = 1000, 16
_WITHOUT_PAVEMENT_M = 1.5


class Arm(Enum):
    """Of a junction, by the degrees from the ego's heading to that of the traffic from there."""

    left = 30, 135
    opposite = 135, 225
    right = 225, 330


class Roads:
    def __init__(self, graph: LaneGraph) -> None:
        self.graph, self.town = graph, graph.town
        points, lanes = graph.town.points, graph.town.lanes
        self.places = positions(points)[:, :2] @ [1, 1j]
        self.ways = points["cos"] + 1j * points["sin"]
        self.lane_of, self.junction_of = points["lane"], lanes["junction"][points["lane"]]
        self.turns = np.angle(self.ways[lanes["last_point"]] / self.ways[lanes["first_point"]])
        """By lane, in radians to the right."""
        self.predecessors: defaultdict[int, list[int]] = defaultdict(list)
        before = np.repeat(np.arange(len(lanes)), lanes["successor_count"])
        for lane, after in zip(before.tolist(), graph.town.successors.tolist(), strict=True):
            self.predecessors[after].append(lane)

    def ahead(
        self, point: int, length_m: float, *, to_junction: bool = False, by: Container[int] = ()
    ) -> np.ndarray:
        """Straight on, unless a branch is among the lanes `by`. A dead end cuts it short."""
        return self._walk(point, length_m, 1, to_junction, by)

    def behind(self, point: int, length_m: float, *, to_junction: bool = False) -> np.ndarray:
        """In the direction of travel, so it ends at `point`."""
        return self._walk(point, length_m, -1, to_junction, ())[::-1]

    def _walk(
        self, point: int, length_m: float, step: int, to_junction: bool, by: Container[int]
    ) -> np.ndarray:
        lanes, parts = self.town.lanes, []
        start, end = ("first_point", "last_point")[::step]
        for _ in range(_MOST_LANES_ALONG):
            lane = int(self.lane_of[point])
            spacing_m, room = float(lanes["spacing_m"][lane]), abs(lanes[end][lane] - point)
            count = min(round(length_m / spacing_m), room)
            parts.append(point + step * np.arange(count + 1))
            length_m -= count * spacing_m
            onward = self.town.successors_of(lane).tolist() if step > 0 else self.predecessors[lane]
            if count < room or length_m < 0.5 or not onward:
                break
            lane = min(onward, key=lambda each: (each not in by, abs(self.turns[each])))
            if to_junction and lanes["junction"][lane] >= 0:
                break
            point = lanes[start][lane]
        return np.concatenate(parts)

    def across_junction(self, approach: int, turn: float = 0.0) -> np.ndarray:
        """From the end of a lane to the start of the exit that is nearest to this turn."""
        ends = [self.town.lanes["first_point"][each] for each in self.town.successors_of(approach)]
        paths = [self.ahead(each, 1000) for each in ends]
        paths = [path[: np.append(self.junction_of[path] < 0, True).argmax() + 1] for path in paths]
        start = self.ways[self.town.lanes["last_point"][approach]]
        return min(paths, key=lambda path: abs(np.angle(self.ways[path[-1]] / start) - turn))

    def between(self, start: int, end: int) -> np.ndarray:
        if (path := planner_of(self.graph).leg(start, end)) is None:
            raise Skipped("no lane leads from its source to its sink")
        return np.array(path)

    def beside(self, point: int, side: int) -> int:
        """In the next lane of any kind."""
        if (other := int(self.town.neighbours[point, int(side > 0)])) < 0:
            raise Skipped(f"there is no lane to the {'right' if side > 0 else 'left'}")
        return other

    def outwards(self, point: int, side: int) -> list[int]:
        """The point, and those abreast of it to one side, as far as there are lanes."""
        found = [point]
        while len(found) < _MOST_LANES_ACROSS:
            own_side = side if self.is_alike(point, found[-1]) else -side
            if (other := int(self.town.neighbours[found[-1], int(own_side > 0)])) < 0:
                break
            found.append(other)
        return found

    def carriageway(self, point: int) -> list[int]:
        """Abreast in the driving lanes of its direction, from left to right."""
        found = [point]
        for side in (-1, 1):
            other = point
            while (other := int(self.graph.lanes_beside[side][other])) not in (-1, *found):
                found.append(other)
        return sorted(found, key=functools.partial(self.right_m, point))

    def is_alike(self, point: int, other: int) -> bool:
        return bool((self.ways[other] / self.ways[point]).real > 0)

    def right_m(self, point: int, other: int) -> float:
        return float(((self.places[other] - self.places[point]) / self.ways[point]).imag)

    def pavement_m(self, point: int, side: int) -> float:
        """How far to the right its middle is."""
        for other in (abreast := self.outwards(point, side)):
            if self.town.points["surface"][other] == Surface.SIDEWALK:
                return self.right_m(point, other)
        return self.right_m(point, abreast[-1]) + side * _WITHOUT_PAVEMENT_M

    def half_width_m(self, point: int) -> float:
        return float(self.town.points["half_width_m"][point])

    def limit_mps(self, point: int) -> float:
        return float(self.town.points["speed_limit_mps"][point])

    def approaches(self, junction: int) -> list[int]:
        first, end = self.town.approach_starts[junction : junction + 2]
        return self.town.approaches["lane"][first:end].tolist()

    def arm(self, point: int, arm: Arm) -> list[int]:
        """The lanes that enter the junction of `point` from one side, from left to right."""
        lanes = self.approaches(self.junction_of[point])
        ends = {lane: self.town.lanes["last_point"][lane] for lane in lanes}
        turns = np.angle(self.ways[list(ends.values())] / self.ways[point], deg=True) % 360
        found = [
            e for e, turn in zip(lanes, turns, strict=True) if arm.value[0] < turn <= arm.value[1]
        ]
        if not found:
            raise Skipped(f"its junction has no {arm.name} arm")
        return sorted(found, key=lambda lane: self.right_m(ends[found[0]], ends[lane]))

    def junction_lanes(self, junction: int) -> set[int]:
        return set(np.flatnonzero(self.town.lanes["junction"] == junction).tolist())

    def is_lit(self, junction: int) -> bool:
        lanes = self.town.lanes
        return bool(((lanes["junction"] == junction) & (lanes["signal"] == Signal.LIGHT)).any())

    def phase_bit(self, point: int) -> int:
        """Of the light that guards the way to a point in a junction, or 0."""
        lanes = self.town.lanes[self.lane_of[self.behind(point, 100)]]
        is_own = (lanes["junction"] == self.junction_of[point]) & (lanes["signal"] == Signal.LIGHT)
        return 1 << int(lanes["phase"][is_own][-1]) if is_own.any() else 0

    def lanes_along(self, path: np.ndarray) -> set[int]:
        return set(self.lane_of[path].tolist())

    def track(
        self, path: np.ndarray, right_m: float | Callable[[np.ndarray], np.ndarray] = 0.0
    ) -> np.ndarray:
        """Along a path. `right_m` may be a function of the distance along it."""
        along_m = np.append(0, np.abs(np.diff(self.places[path])).cumsum())
        shifts_m = right_m(along_m) if callable(right_m) else np.full(len(path), right_m)
        places = self.places[path] + 1j * self.ways[path] * shifts_m
        is_on_lane = np.abs(shifts_m) < self.town.points["half_width_m"][path]
        is_on_lane &= self.town.points["surface"][path] == Surface.DRIVING
        heights = self.town.points["z"][path]
        return track_through(places, heights, np.where(is_on_lane, path, -1), self.ways[path[0]])

    def spot(self, point: int, right_m: float = 0.0, ahead_m: float = 0.0) -> np.ndarray:
        """The track of something that stands, facing along the lane."""
        track = self.track(np.array([point]), right_m)
        track["x"] += ahead_m * track["cos"]
        track["y"] += ahead_m * track["sin"]
        return track

    def crossing(self, point: int, start: complex, travel: complex) -> np.ndarray:
        """A straight track. Both are metres ahead of `point`, plus i times metres to its right."""
        ends = self.places[point] + self.ways[point] * np.array([start, start + travel])
        return track_through(ends, self.town.points["z"][[point, point]], np.array([-1, -1]), 1)


def track_through(
    places: np.ndarray, heights: np.ndarray, points: np.ndarray, way: complex
) -> np.ndarray:
    """`way` is its heading if it has no length."""
    along_m = np.append(0, np.abs(np.diff(places)).cumsum())
    at_m = np.arange(round(along_m[-1]) + 1)
    track, line = np.zeros(len(at_m), TRACK), np.interp(at_m, along_m, places)
    ways = np.exp(1j * np.angle(np.gradient(line) if len(line) > 1 else way))
    track["x"], track["y"], track["cos"], track["sin"] = line.real, line.imag, ways.real, ways.imag
    track["z"] = np.interp(at_m, along_m, heights)
    track["point"] = points[np.searchsorted(along_m, at_m, side="right") - 1]
    return track


roads_of = functools.lru_cache(maxsize=1)(Roads)
