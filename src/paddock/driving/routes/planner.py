"""Densify a sparse route: the shortest way along the lanes through all its waypoints."""

import dataclasses

import numpy as np
from scipy.sparse.csgraph import dijkstra

from paddock.driving.maps.town import OVERPASS_CLEARANCE_M
from paddock.driving.routes.files import Route
from paddock.driving.routes.graph import LaneGraph

MAX_SNAP_M = 4.0
# Waypoints lie up to 1.6 m off their lane, so the nearest lane need not be the intended one.
_SNAP_SLACK_M = 2.0
# Metres of detour that are worth one metre of snapping, a U-turn's worth of yaw, or a wrong level.
_SNAP_COST, _YAW_COST_M, _LEVEL_COST_M = 30.0, 200.0, 50.0

_Ways = dict[int, tuple[float, list[int]]]
"""By the point at which it ends, the cheapest way so far: its cost and its points."""


class Unplannable(ValueError):
    pass


def densify(graph: LaneGraph, route: Route) -> Route:
    """Lanes overlap in junctions, so each waypoint keeps all its candidates until the end."""
    ways: _Ways = {
        point: (cost_m, [point]) for point, cost_m in _candidates(graph, route, 0).items()
    }
    for index, straight_m in enumerate(np.diff(route.distances_m()), start=1):
        targets = _candidates(graph, route, index)
        # A bounded search is quick in a large town, and nearly always enough.
        ways = _extend(graph, ways, targets, 3 * straight_m + 300) or _extend(
            graph, ways, targets, np.inf
        )
        if not ways:
            raise Unplannable(f"route {route.id}: no lane leads on to {_name(route, index)}.")
    dense = graph.trace(np.array(min(ways.values())[1]))
    if len(dense) < 5:
        raise Unplannable(f"route {route.id} ends where it starts.")
    return dataclasses.replace(route, positions=dense)


def _name(route: Route, index: int) -> str:
    waypoint = route.positions[index]
    return f"waypoint {index + 1} (x={waypoint['x']:.1f}, y={waypoint['y']:.1f})"


def _candidates(graph: LaneGraph, route: Route, index: int) -> dict[int, float]:
    """The best point of each lane near a waypoint, with the cost of choosing it."""
    waypoint = route.positions[index]
    distances_m, found = graph.nearest(np.array([waypoint["x"], waypoint["y"]]), 128)
    if distances_m[0] > MAX_SNAP_M:
        raise Unplannable(
            f"route {route.id}: {_name(route, index)} is {distances_m[0]:.1f} m from any driving "
            "lane. Check the town, and that coordinates are CARLA's (y is OpenDRIVE's negated)."
        )
    near = distances_m < distances_m[0] + _SNAP_SLACK_M
    points = graph.town.points[found[near]]
    yaw = np.radians(waypoint["yaw_deg"])
    misalignment = np.nan_to_num(1 - points["cos"] * np.cos(yaw) - points["sin"] * np.sin(yaw))
    costs_m = (
        _SNAP_COST * distances_m[near]
        + _YAW_COST_M * misalignment
        + _LEVEL_COST_M * (np.abs(points["z"] - waypoint["z"]) > OVERPASS_CLEARANCE_M)
    )
    _, nearest_of_lane = np.unique(points["lane"], return_index=True)
    return {int(found[near][each]): float(costs_m[each]) for each in nearest_of_lane}


def _extend(graph: LaneGraph, ways: _Ways, targets: dict[int, float], limit_m: float) -> _Ways:
    extended: _Ways = {}
    for source, (spent_m, path) in ways.items():
        costs_m, before = dijkstra(
            graph.costs_m, indices=source, return_predecessors=True, limit=limit_m
        )
        for target, snap_m in targets.items():
            total_m = spent_m + costs_m[target] + snap_m
            if total_m < extended.get(target, (np.inf,))[0]:
                leg = [target]
                while leg[-1] != source:
                    leg.append(int(before[leg[-1]]))
                extended[target] = (total_m, path + leg[-2::-1])
    return extended
