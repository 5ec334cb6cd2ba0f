"""The lane graph at the level of single points, lane changes included."""

import functools
import itertools
from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from paddock.driving.maps.town import Command, Surface, Town, positions
from paddock.driving.routes.files import POSITION

LANE_CHANGE_M = 20.0
# By length, what a lane change costs beyond it. The short ones are for waypoints that force them.
_CHANGE_COSTS_M = {LANE_CHANGE_M: 5.0, 10.0: 12.0, 4.0: 25.0}
# Route files do cross solid lines. That should still beat a trip around the block.
_FORBIDDEN_CHANGE_COST_M = 40.0
_MAX_NEIGHBOUR_DISTANCE_M = 5.5
_SAME_DIRECTION_COS = 0.9


class LaneGraph:
    def __init__(self, town: Town) -> None:
        self.town = town
        self.driving = np.flatnonzero(town.points["surface"] == Surface.DRIVING)
        self._positions = positions(town.points)
        self._directions = town.points["cos"] + 1j * town.points["sin"]
        self._tree = KDTree(self._positions[self.driving, :2])

    def nearest(self, places: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """For each (x, y), the distances to the nearest driving points, and their indices."""
        distances_m, found = self._tree.query(places, k=range(1, min(count, len(self.driving)) + 1))
        return distances_m, self.driving[found]

    @functools.cached_property
    def _neighbours(self) -> dict[int, np.ndarray]:
        """By side, the point beside each point in a lane of the same direction, or -1."""
        points, mine = self.town.points, self.driving[:, None]
        neighbours = {}
        for side in (-1, 1):
            across = side * 1j * self._directions[mine] * (points["half_width_m"][mine] + 1.6)
            distances_m, theirs = self.nearest(
                self._positions[self.driving, :2] + np.hstack([across.real, across.imag]), 6
            )
            fits = (
                (distances_m < 1.3)
                & (points["lane"][theirs] != points["lane"][mine])
                & ((self._directions[theirs] / self._directions[mine]).real > _SAME_DIRECTION_COS)
                & (np.abs(points["z"][theirs] - points["z"][mine]) < 1.0)
            )
            best = np.take_along_axis(theirs, fits.argmax(axis=1)[:, None], axis=1)[:, 0]
            neighbours[side] = np.full(len(points), -1)
            neighbours[side][self.driving] = np.where(fits.any(axis=1), best, -1)
        return neighbours

    def lane_changes(self, side: int, length_m: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Where each lane change starts and ends, and whether the road marks allow it."""
        points, lanes = self.town.points, self.town.lanes

        def ahead(indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            lane = lanes[points["lane"][indices]]
            later = indices + np.ceil(length_m / lane["spacing_m"]).astype(int)
            return np.minimum(later, lane["last_point"]), later <= lane["last_point"]

        starts = np.flatnonzero(self._neighbours[side] >= 0)
        (abreast, fits_mine), (ends, fits_theirs) = (
            ahead(starts),
            ahead(self._neighbours[side][starts]),
        )
        apart_m = np.linalg.norm(self._positions[abreast] - self._positions[ends], axis=1)
        fits = fits_mine & fits_theirs & (apart_m < _MAX_NEIGHBOUR_DISTANCE_M)
        marks = points["change_right" if side > 0 else "change_left"]
        allowed = marks[starts] & marks[abreast] & (lanes["junction"][points["lane"][starts]] < 0)
        return starts[fits], ends[fits], allowed[fits]

    @functools.cached_property
    def costs_m(self) -> csr_array:
        starts, ends, costs_m = (np.concatenate(part) for part in zip(*self._edges(), strict=True))
        return csr_array((costs_m, (starts, ends)), shape=(len(self.town.points),) * 2)

    def _edges(self) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        lanes = self.town.lanes
        own_lanes = lanes[self.town.points["lane"][self.driving]]
        inner = self.driving < own_lanes["last_point"]
        yield self.driving[inner], self.driving[inner] + 1, own_lanes["spacing_m"][inner]
        lane_ends = np.repeat(lanes["last_point"], lanes["successor_count"])
        yield lane_ends, lanes["first_point"][self.town.successors], np.full(len(lane_ends), 1e-3)
        for side, (length_m, cost_m) in itertools.product((-1, 1), _CHANGE_COSTS_M.items()):
            starts, ends, allowed = self.lane_changes(side, length_m)
            yield starts, ends, length_m + cost_m + _FORBIDDEN_CHANGE_COST_M * ~allowed

    def trace(self, path: np.ndarray) -> np.ndarray:
        """Turn a path of point indices into route positions one metre apart."""
        points, lanes = self.town.points, self.town.lanes
        lane = lanes[points["lane"][path]]
        carries_on = (np.diff(path) == 1) | (path[1:] == lane["first_point"][1:])
        runs = np.split(path, np.flatnonzero(~carries_on) + 1)
        places, commands = [], []
        for run, next_run in itertools.zip_longest(runs, runs[1:]):
            places.append(self._positions[run])
            commands.append(lanes["command"][points["lane"][run]])
            if next_run is not None:
                blend, command = self._blend(run[-1], next_run[0])
                places.append(blend)
                commands.append(np.full(len(blend), command))

        line = np.concatenate(places)
        travelled_m = np.append(0, np.linalg.norm(np.diff(line[:, :2], axis=0), axis=1).cumsum())
        at_m = np.linspace(0, travelled_m[-1], max(round(travelled_m[-1]), 1) + 1)
        dense = np.zeros(len(at_m), POSITION)
        for axis, name in enumerate("xyz"):
            dense[name] = np.interp(at_m, travelled_m, line[:, axis])
        dense["yaw_deg"] = np.degrees(np.arctan2(np.gradient(dense["y"]), np.gradient(dense["x"])))
        passed = np.searchsorted(travelled_m, at_m, side="right") - 1
        dense["command"] = np.concatenate(commands)[passed]
        return dense

    def _blend(self, start: int, end: int) -> tuple[np.ndarray, Command]:
        """An S from one lane to the next that follows the road's own curve."""
        dx, dy, _ = self._positions[end] - self._positions[start]
        chord = complex(dx, dy) / (self._directions[start] + self._directions[end]) * 2
        share = np.linspace(0, 1, 21)[1:-1]
        leaving = self._along(start, share * chord.real)
        joining = self._along(end, (share - 1) * chord.real)
        weight = (share**2 * (3 - 2 * share))[:, None]
        command = Command.CHANGE_RIGHT if chord.imag > 0 else Command.CHANGE_LEFT
        return leaving + weight * (joining - leaving), command

    def _along(self, point: int, distances_m: np.ndarray) -> np.ndarray:
        lane = self.town.lanes[self.town.points["lane"][point]]
        own = np.arange(lane["first_point"], lane["last_point"] + 1)
        at = point + distances_m / lane["spacing_m"]
        return np.stack([np.interp(at, own, axis) for axis in self._positions[own].T], axis=1)
