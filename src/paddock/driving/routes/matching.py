"""Match dense routes to a town's lanes, junctions and stop lines."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from paddock.driving.maps.town import OVERPASS_CLEARANCE_M, Command
from paddock.driving.routes.course import WAYPOINT
from paddock.driving.routes.files import Route
from paddock.driving.routes.graph import LANE_CHANGE_M, LaneGraph
from paddock.driving.routes.planner import MAX_SNAP_M, Unplannable

_MERGE_NOTICE_M = 50
_REVERSAL_M2, _LONGEST_REVERSAL_M = -0.1, 9.0
_JUMP_M, _PARALLEL_COS, _SHORTEST_CHANGE_M = 1.5, 0.9, 8.0


class Way(NamedTuple):
    """A route that has been matched to its town."""

    waypoints: np.ndarray
    gates: list[tuple[int, float]]
    """The lanes that it enters, with the distance of each."""
    positions: np.ndarray
    """As its file has them."""
    positions_m: np.ndarray
    """How far along the waypoints each of those is."""


def match_route(graph: LaneGraph, route: Route) -> Way:
    if not route.is_dense:
        raise Unplannable(
            f"route {route.id} is not in CaRL's form: positions about a metre apart, each with z, "
            "yaw and command. Name the file in routes.file, which densifies it."
        )
    smooth, kept = _without_reversals(_without_jumps(route.positions))
    drivable = dataclasses.replace(route, positions=smooth)
    waypoints = _resample(drivable)
    at_m = np.interp(np.arange(len(route.positions)), kept, drivable.distances_m())
    return Way(waypoints, _match(graph, route, waypoints), route.positions, at_m)


def _without_jumps(dense: np.ndarray) -> np.ndarray:
    """The leaderboard changes lanes in one step. This spreads each out, between junctions."""
    places, ways = dense["x"] + 1j * dense["y"], np.exp(1j * np.radians(dense["yaw_deg"]))
    steps = np.diff(places) / ways[:-1]
    is_jump = (np.abs(steps.imag) > _JUMP_M) & ((ways[1:] / ways[:-1]).real > _PARALLEL_COS)
    along_m = np.append(0, np.where(is_jump, steps.real.clip(0), np.abs(steps)).cumsum())
    is_street, smooth = dense["command"] >= Command.FOLLOW, dense.copy()
    bounds_m = np.concatenate([[0], along_m[~is_street], along_m[-1:]])
    for jump in np.flatnonzero(is_jump):
        at_m, right_m = along_m[jump], steps[jump].imag
        after = max(np.searchsorted(bounds_m, at_m, side="right"), 1) if at_m < along_m[-1] else -1
        start_m = max(min(at_m, bounds_m[after] - LANE_CHANGE_M), bounds_m[after - 1])
        length_m = np.clip(bounds_m[after] - start_m, _SHORTEST_CHANGE_M, LANE_CHANGE_M)
        share = ((along_m - start_m) / length_m).clip(0, 1)
        shifts = 1j * ways * right_m * (share**2 * (3 - 2 * share) - (np.arange(len(dense)) > jump))
        smooth["x"] += shifts.real
        smooth["y"] += shifts.imag
        smooth["yaw_deg"] += np.degrees(np.arctan(6 * share * (1 - share) * right_m / length_m))
        change = Command.CHANGE_RIGHT if right_m > 0 else Command.CHANGE_LEFT
        smooth["command"][is_street & (share > 0) & (share < 1)] = change
    return smooth


def _resample(route: Route) -> np.ndarray:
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


def _without_reversals(dense: np.ndarray) -> tuple[np.ndarray, Sequence[int]]:
    """Other tools' waypoints double back on the inside of a corner, and no car could pass those.

    Returns the others, and their indices.
    """
    places = dense["x"] + 1j * dense["y"]
    steps = np.diff(places)
    if not ((steps[1:] * steps[:-1].conj()).real < _REVERSAL_M2).any():
        return dense, range(len(dense))
    kept, direction = [0], np.exp(1j * np.radians(dense["yaw_deg"][0]))
    for index in range(1, len(dense)):
        step = places[index] - places[kept[-1]]
        if (step / direction).real > 0.5 * abs(step) or abs(step) > _LONGEST_REVERSAL_M:
            kept.append(index)
            direction = step / abs(step)
    forward, along = dense[kept], np.gradient(places[kept])
    forward["yaw_deg"] = np.degrees(np.angle(along))
    return forward, kept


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
