"""Match dense routes to a town's lanes, junctions and stop lines."""

import dataclasses
from collections import Counter
from collections.abc import Iterable

import numpy as np

from paddock.driving.maps.town import OVERPASS_CLEARANCE_M, Command
from paddock.driving.routes.course import GATE, ROUTE, SCENARIO, WAYPOINT, Course
from paddock.driving.routes.files import Route
from paddock.driving.routes.graph import LaneGraph
from paddock.driving.routes.planner import MAX_SNAP_M, Unplannable
from paddock.driving.routes.scenarios import NEVER_REACHED, Placed, Way
from paddock.driving.routes.stage import Stage

_NEVER = (-1, 1e9)
_MERGE_NOTICE_M = 50
_REVERSAL_M2, _LONGEST_REVERSAL_M = -0.1, 9.0


class StageBuilder:
    def __init__(self, graph: LaneGraph, town_name: str) -> None:
        self._graph, self._town_name = graph, town_name
        self._ids: list[str] = []
        self._routes: list[tuple[int, ...]] = []
        self._waypoints: list[np.ndarray] = []
        self._waypoint_count = 0
        self._stop_lines: list[tuple[int, float]] = []
        self._entries: list[tuple[int, float]] = []
        self._scenarios: list[Placed] = []
        self._unsupported: Counter[str] = Counter()

    def add(self, routes: Iterable[Route]) -> int:
        """Returns how many there were."""
        lanes, known = self._graph.town.lanes, len(self._ids)
        for route in routes:
            way = match_route(self._graph, route)
            waypoints, gates = way.waypoints, way.gates
            firsts = len(self._stop_lines), len(self._entries), len(self._scenarios)
            self._ids.append(route.id)
            self._routes.append((self._waypoint_count, len(waypoints) - 1, *firsts))
            self._waypoints.append(waypoints)
            self._waypoint_count += len(waypoints)
            self._stop_lines += [*(each for each in gates if lanes["signal"][each[0]]), _NEVER]
            self._entries += [*(each for each in gates if lanes["junction"][each[0]] >= 0), _NEVER]
            placed, unsupported = way.place_all(route.scenarios)
            self._scenarios += [*placed, NEVER_REACHED]
            self._unsupported.update(unsupported)
        return len(self._ids) - known

    def build(self) -> Stage:
        course = Course(
            routes=np.array(self._routes, ROUTE),
            waypoints=np.concatenate(self._waypoints, dtype=WAYPOINT),
            stop_lines=np.array(self._stop_lines, GATE),
            entries=np.array(self._entries, GATE),
            scenarios=np.array(self._scenarios, SCENARIO),
        )
        return Stage(self._town_name, self._graph.town, course, self._ids, dict(self._unsupported))


def match_route(graph: LaneGraph, route: Route) -> Way:
    waypoints = _resample(route)
    return Way(graph.town, waypoints, _match(graph, route, waypoints))


def _resample(route: Route) -> np.ndarray:
    if not route.is_dense:
        raise Unplannable(
            f"route {route.id} is not in CaRL's form: positions about a metre apart, each with z, "
            "yaw and command. Name the file in routes.file, which densifies it."
        )
    route = dataclasses.replace(route, positions=_without_reversals(route.positions))
    dense, distances_m = route.positions, route.distances_m()
    if not 3 <= distances_m[-1] <= 1e6:
        raise Unplannable(f"route {route.id} is not between 3 m and 1,000 km long.")
    at_m = np.arange(int(distances_m[-1]) + 1)
    waypoints = np.zeros(len(at_m), WAYPOINT)
    for name in "xyz":
        waypoints[name] = np.interp(at_m, distances_m, dense[name])
    yaw = np.interp(at_m, distances_m, np.unwrap(np.radians(dense["yaw_deg"])))
    waypoints["cos"], waypoints["sin"] = np.cos(yaw), np.sin(yaw)
    waypoints["command"] = dense["command"][np.searchsorted(distances_m, at_m, side="right") - 1]

    changing = waypoints["command"] >= Command.CHANGE_LEFT
    changing[-1] = False
    for end in np.flatnonzero(changing[:-1] & ~changing[1:])[::-1] + 1:
        notice = np.arange(max(end - _MERGE_NOTICE_M, 0), end)
        waypoints["merge_in_m"][notice] = end - notice
    return waypoints


def _without_reversals(dense: np.ndarray) -> np.ndarray:
    """Other tools' waypoints double back on the inside of a corner, and no car could pass those."""
    places = dense["x"] + 1j * dense["y"]
    steps = np.diff(places)
    if not ((steps[1:] * steps[:-1].conj()).real < _REVERSAL_M2).any():
        return dense
    kept, direction = [0], np.exp(1j * np.radians(dense["yaw_deg"][0]))
    for index in range(1, len(dense)):
        step = places[index] - places[kept[-1]]
        if (step / direction).real > 0.5 * abs(step) or abs(step) > _LONGEST_REVERSAL_M:
            kept.append(index)
            direction = step / abs(step)
    forward, along = dense[kept], np.gradient(places[kept])
    forward["yaw_deg"] = np.degrees(np.angle(along))
    return forward


def _match(graph: LaneGraph, route: Route, waypoints: np.ndarray) -> list[tuple[int, float]]:
    """Fill in each waypoint's `point`. Returns the lanes entered, with the distance of each."""
    distances_m, found = graph.nearest(np.stack([waypoints["x"], waypoints["y"]], axis=1), 16)
    if (worst_m := distances_m[:, 0].max()) > 2 * MAX_SNAP_M:
        raise Unplannable(f"route {route.id} strays {worst_m:.0f} m from the lanes of this town.")
    near, mine = graph.town.points[found], waypoints[:, None]
    direction = near["cos"] + 1j * near["sin"]
    offset = (mine["x"] - near["x"] + 1j * (mine["y"] - near["y"])) / direction
    alignment = ((mine["cos"] + 1j * mine["sin"]) / direction).real
    if np.mean(alignment[:, 0] < -0.5) > 0.5:
        raise Unplannable(
            f"route {route.id} runs against the traffic. Check the signs of y and yaw."
        )
    misfit = (
        np.abs(offset.imag)
        + np.maximum(np.abs(offset.real) - 0.6, 0)
        + 2 * (1 - alignment)
        + 0.5 * (np.abs(mine["z"] - near["z"]) > OVERPASS_CLEARANCE_M)
    )
    # Route files round to a decimetre, so any lane within that of the best may be the one.
    plausible = np.where(misfit < misfit.min(axis=1, keepdims=True) + 0.2, near["lane"], -1)

    gates, start = [], 0
    while start < len(waypoints):
        # At a fork, the branch that the route takes is the one that fits for longest.
        fits = {
            lane: plausible[start : start + 300] == lane for lane in set(plausible[start]) - {-1}
        }
        runs = {lane: np.append(fit.any(axis=1), False).argmin() for lane, fit in fits.items()}
        lane_index = max(sorted(runs), key=runs.__getitem__)
        rows = np.arange(start, start + runs[lane_index])
        columns = fits[lane_index][: len(rows)].argmax(axis=1)
        waypoints["point"][rows] = found[rows, columns]
        lane = graph.town.lanes[lane_index]
        into_m = (found[start, columns[0]] - lane["first_point"]) * lane["spacing_m"]
        at_m = start - into_m - offset[start, columns[0]].real
        if into_m < 3 and at_m > 0:
            gates.append((int(lane_index), float(at_m)))
        start += len(rows)
    # Collisions depend on height, so it comes from the map, whatever the file says.
    waypoints["z"] = graph.town.points["z"][waypoints["point"]]
    return gates
