"""Densify a sparse route as the leaderboard does, with CARLA's `GlobalRoutePlanner`.

Each waypoint snaps to its nearest lane, whatever its yaw, and each leg is searched on its own.
The search is over lane sections. A lane change is free, and is made where its section begins.
"""

import dataclasses
import functools
import heapq
import itertools
from collections import defaultdict
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from paddock.driving.maps.town import Command, positions
from paddock.driving.routes.files import POSITION, Route
from paddock.driving.routes.graph import LaneGraph

MAX_SNAP_M = 4.0
_LANE_CHANGE_M = 5.0
# The leaderboard gives up on a leg that must cross a solid line. Here that is the last resort.
_FORBIDDEN_CHANGE_COST = 10**6
# A waypoint this little behind the one before has been passed, and is no reason for a round trip.
_PASSED_M = 10.0


class Unplannable(ValueError):
    pass


class _Edge(NamedTuple):
    node: int
    cost: int
    section: int
    """The one that it follows, or changes into."""
    is_change: bool


def densify(graph: LaneGraph, route: Route) -> Route:
    stops = [_snapped(graph, route, index) for index in range(len(route.positions))]
    planner, path = planner_of(graph), [stops[0]]
    for index, (start, end) in enumerate(itertools.pairwise(stops), start=1):
        # A lane change may have carried the last leg past its end.
        leg = planner.leg(path[-1] if planner.has_passed(path[-1], start) else start, end)
        if leg is None:
            raise Unplannable(f"route {route.id}: no lane leads on to {_name(route, index)}.")
        path += leg[leg[0] == path[-1] :]
    dense = _positions(graph, np.array(path))
    if len(dense) < 5:
        raise Unplannable(f"route {route.id} ends where it starts.")
    return dataclasses.replace(route, positions=dense)


def _name(route: Route, index: int) -> str:
    waypoint = route.positions[index]
    return f"waypoint {index + 1} (x={waypoint['x']:.1f}, y={waypoint['y']:.1f})"


def _snapped(graph: LaneGraph, route: Route, index: int) -> int:
    x, y, z = positions(route.positions[index])
    if (distance_m := graph.nearest(np.array([x, y]), 1)[0][0]) > MAX_SNAP_M:
        raise Unplannable(
            f"route {route.id}: {_name(route, index)} is {distance_m:.1f} m from any driving "
            "lane. Check the town, and that coordinates are CARLA's (y is OpenDRIVE's negated)."
        )
    return graph.snap(x, y, z)


def _positions(graph: LaneGraph, path: np.ndarray) -> np.ndarray:
    """About a metre apart. As in the leaderboard's routes, a lane change is a jump."""
    parts, runs = [], graph.runs(path)
    for run in runs:
        points = graph.town.points[run]
        steps_m = np.linalg.norm(np.diff(positions(points)[:, :2], axis=0), axis=1)
        travelled_m = np.append(0, steps_m.cumsum())
        at_m = np.linspace(0, travelled_m[-1], round(travelled_m[-1]) + 1)
        part = np.zeros(len(at_m), POSITION)
        for name in "xyz":
            part[name] = np.interp(at_m, travelled_m, points[name])
        yaw = np.interp(at_m, travelled_m, np.unwrap(np.arctan2(points["sin"], points["cos"])))
        part["yaw_deg"] = np.angle(np.exp(1j * yaw), deg=True)
        passed = np.searchsorted(travelled_m, at_m, side="right") - 1
        part["command"] = graph.town.lanes["command"][points["lane"][passed]]
        parts.append(part)
    for before, after in itertools.pairwise(parts):
        jump = complex(after["x"][0] - before["x"][-1], after["y"][0] - before["y"][-1])
        right_m = (jump / np.exp(1j * np.radians(before["yaw_deg"][-1]))).imag
        if before["command"][-1] >= Command.FOLLOW or after["command"][0] == Command.FOLLOW:
            change = Command.CHANGE_RIGHT if right_m > 0 else Command.CHANGE_LEFT
            before["command"][-1] = after["command"][0] = change
    return np.concatenate(parts, dtype=POSITION)


class Planner:
    """Its nodes are the places where sections meet."""

    def __init__(self, graph: LaneGraph) -> None:
        self._town = town = graph.town
        self._positions, driving = positions(town.points), graph.driving
        keys = np.column_stack([town.points["lane"], town.origins["section"]])[driving]
        begins = np.append(True, np.diff(keys, axis=0).any(axis=1))
        self._firsts, self._lasts = driving[begins], driving[np.roll(begins, -1)]
        self._section_of = np.full(len(town.points), -1)
        self._section_of[driving] = begins.cumsum() - 1
        self._entries, self._exits = self._nodes()
        self._places = np.zeros((max(*self._entries, *self._exits) + 1, 3))
        self._places[self._exits] = self._positions[self._lasts].round()
        self._places[self._entries] = self._positions[self._firsts].round()
        self._edges: defaultdict[int, list[_Edge]] = defaultdict(list)
        costs = np.maximum(np.ceil(town.origins["section_m"][self._firsts]) - 1, 1).astype(int)
        for section, cost in enumerate(costs.tolist()):
            self._edges[self._entries[section]].append(
                _Edge(self._exits[section], cost, section, False)
            )
        for side in (1, -1):
            self._link_lane_changes(graph, side)

    def _nodes(self) -> tuple[list[int], list[int]]:
        """Each section's first and last."""
        lanes, count = self._town.lanes, len(self._firsts)
        inner = self._lasts[
            self._lasts < lanes["last_point"][self._town.points["lane"][self._lasts]]
        ]
        ends = np.append(inner, np.repeat(lanes["last_point"], lanes["successor_count"]))
        starts = np.append(inner + 1, lanes["first_point"][self._town.successors])
        links = count + self._section_of[ends], self._section_of[starts]
        joined = coo_array((np.ones(len(ends)), links), shape=(2 * count, 2 * count))
        nodes = connected_components(joined, directed=False)[1].tolist()
        return nodes[:count], nodes[count:]

    def _link_lane_changes(self, graph: LaneGraph, side: int) -> None:
        points, beside = self._town.points, graph.lanes_beside[side]
        marks = points["change_right" if side > 0 else "change_left"]
        for section, (first, last) in enumerate(zip(self._firsts, self._lasts, strict=True)):
            inner = np.arange(first + 1, last)
            inner = inner[beside[inner] >= 0]
            if len(inner) and self._town.lanes["junction"][points["lane"][first]] < 0:
                into = int(self._section_of[beside[inner[len(inner) // 2]]])
                cost = 0 if marks[inner].any() else _FORBIDDEN_CHANGE_COST
                edge = _Edge(self._entries[into], cost, into, True)
                self._edges[self._entries[section]].append(edge)

    def has_passed(self, point: int, other: int) -> bool:
        """Whether `other` is just behind `point`, in its lane."""
        lane = self._town.points["lane"][point]
        behind_m = (point - other) * self._town.lanes["spacing_m"][lane]
        return lane == self._town.points["lane"][other] and 0 <= behind_m < _PASSED_M

    def leg(self, start: int, end: int) -> list[int] | None:
        """The points from one driving point to another, or None if no lane leads there."""
        first, last = self._section_of[[start, end]].tolist()
        if self.has_passed(start, end):
            return [start]
        if first == last and end < start:  # The leaderboard would jump back, as no car can.
            edges = self._search(self._exits[first], self._entries[last])
            edges = edges and [_Edge(0, 0, first, False), *edges]
        else:
            edges = self._search(self._entries[first], self._entries[last])
        if edges is None:
            return None
        path = [start]
        for edge in edges:
            point = self._nearest_in(edge.section, path[-1])
            if edge.is_change:
                spacing_m = self._town.lanes["spacing_m"][self._town.points["lane"][point]]
                path.append(
                    min(point + round(_LANE_CHANGE_M / spacing_m), self._lasts[edge.section])
                )
            else:
                path += range(point + (point == path[-1]), self._lasts[edge.section] + 1)
        point = self._nearest_in(last, path[-1])
        path += range(point + (point == path[-1]), end + 1)
        # From a junction, the search may leave by another branch than the one that it started on.
        return path[1:] if edges and not edges[0].is_change and edges[0].section != first else path

    def _nearest_in(self, section: int, point: int) -> int:
        own = self._positions[self._firsts[section] : self._lasts[section] + 1]
        return int(
            self._firsts[section] + np.linalg.norm(own - self._positions[point], axis=1).argmin()
        )

    def _search(self, source: int, target: int) -> list[_Edge] | None:
        """A*. Many ways cost the same, so its order decides where the lane changes are."""
        left = np.linalg.norm(self._places - self._places[target], axis=1)
        costs, order = {source: 0}, itertools.count()
        arrivals: dict[int, tuple[int, _Edge]] = {}
        queue = [(0.0, next(order), source)]
        while queue and (node := heapq.heappop(queue)[2]) != target:
            for edge in self._edges[node]:
                if (cost := costs[node] + edge.cost) < costs.get(edge.node, np.inf):
                    costs[edge.node], arrivals[edge.node] = cost, (node, edge)
                    heapq.heappush(queue, (cost + left[edge.node], next(order), edge.node))
        if target not in costs:
            return None
        edges = []
        while target != source:
            target, edge = arrivals[target]
            edges.append(edge)
        return edges[::-1]


planner_of = functools.lru_cache(maxsize=1)(Planner)
