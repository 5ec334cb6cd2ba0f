"""The lane graph at the level of single points, lane changes included."""

import functools
import itertools

import numpy as np
from scipy.spatial import KDTree

from paddock.driving.maps.town import Command, Surface, Town, positions
from paddock.driving.routes.files import POSITION

LANE_CHANGE_M = 20.0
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

    def snap(self, x: float, y: float, z: float) -> int:
        """The driving point of the lane that CARLA finds nearest, by height too if `z` is known."""
        axes, chords = slice(2 if np.isnan(z) else 3), self.town.chords
        place, starts = (
            np.array([x, y, z], np.float32)[axes],
            chords["start"][:, axes].astype(float),
        )
        spans = chords["end"][:, axes] - starts
        shares = ((place - starts) * spans).sum(axis=1) / np.maximum((spans**2).sum(axis=1), 1e-12)
        misses = place - starts - shares.clip(0, 1)[:, None] * spans
        section = chords["section"][np.linalg.norm(misses, axis=1).argmin()]
        own = self.driving[self.town.origins["section"][self.driving] == section]
        own = own if len(own) else self.driving  # A section may be too short to have a point.
        return int(own[np.linalg.norm(self._positions[own, axes] - place, axis=1).argmin()])

    @functools.cached_property
    def lanes_beside(self) -> dict[int, np.ndarray]:
        """By side, the point beside each point in a driving lane of the same direction, or -1.

        Where lanes end it differs from `Town.neighbours`, and each seed's routes depend on it.
        """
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

    def lane_changes(self, side: int) -> tuple[np.ndarray, np.ndarray]:
        """Where each lane change that the road marks allow starts and ends."""
        points, lanes, beside = self.town.points, self.town.lanes, self.lanes_beside[side]

        def ahead(indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            lane = lanes[points["lane"][indices]]
            later = indices + np.ceil(LANE_CHANGE_M / lane["spacing_m"]).astype(int)
            return np.minimum(later, lane["last_point"]), later <= lane["last_point"]

        starts = np.flatnonzero(beside >= 0)
        (abreast, fits_mine), (ends, fits_theirs) = (
            ahead(starts),
            ahead(beside[starts]),
        )
        apart_m = np.linalg.norm(self._positions[abreast] - self._positions[ends], axis=1)
        fits = fits_mine & fits_theirs & (apart_m < _MAX_NEIGHBOUR_DISTANCE_M)
        marks = points["change_right" if side > 0 else "change_left"]
        allowed = marks[starts] & marks[abreast] & (lanes["junction"][points["lane"][starts]] < 0)
        return starts[fits & allowed], ends[fits & allowed]

    def runs(self, path: np.ndarray) -> list[np.ndarray]:
        """A path of point indices, cut where it changes lanes."""
        lanes = self.town.lanes[self.town.points["lane"][path]]
        is_link = (path[1:] == lanes["first_point"][1:]) & (path[:-1] == lanes["last_point"][:-1])
        return np.split(path, np.flatnonzero((np.diff(path) != 1) & ~is_link) + 1)

    def trace(self, path: np.ndarray) -> np.ndarray:
        """Turn a path of point indices into route positions one metre apart."""
        points, lanes = self.town.points, self.town.lanes
        runs = self.runs(path)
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
