"""Long random routes, made as CaRL makes them: a walk with random turns and lane changes."""

import dataclasses
from collections.abc import Iterable, Iterator

import numpy as np

from paddock.driving.maps.town import MIN_HALF_WIDTH_M
from paddock.driving.routes.files import Route
from paddock.driving.routes.graph import LANE_CHANGE_M, LaneGraph
from paddock.driving.routes.matching import match_route
from paddock.errors import InputError
from paddock.seeds import stream

_CHANGE_CHANCE_PER_M = 0.1
_HOLD_AFTER_CHANGE_M = 200.0
_ROOM_AT_START_M = 10.0
_ATTEMPTS = 500

_WEATHER_KEYS = (
    "cloudiness",
    "precipitation",
    "precipitation_deposits",
    "wind_intensity",
    "sun_azimuth_angle",
    "sun_altitude_angle",
    "fog_density",
    "wetness",
)
# Some of CARLA's presets, for when the file is driven there.
_WEATHERS = {
    "ClearNoon": (5, 0, 0, 10, -1, 45, 2, 0),
    "CloudyNoon": (60, 0, 0, 10, -1, 45, 3, 0),
    "WetNoon": (5, 0, 50, 10, -1, 45, 3, 0),
    "HardRainNoon": (100, 100, 90, 100, -1, 45, 7, 0),
    "ClearSunset": (5, 0, 0, 10, -1, 15, 2, 0),
    "SoftRainSunset": (20, 30, 50, 30, -1, 15, 2, 0),
    "ClearNight": (5, 0, 0, 10, -1, -90, 60, 0),
    "MidRainyNight": (80, 60, 60, 60, -1, -90, 60, 80),
}


class RouteGenerator:
    def __init__(self, graph: LaneGraph, town_name: str, lane_changes: bool = True) -> None:
        self._graph, self._town_name = graph, town_name
        points, lanes = graph.town.points, graph.town.lanes
        self._wide = points["half_width_m"] >= MIN_HALF_WIDTH_M
        lane = lanes[points["lane"][graph.driving]]
        room_m = (lane["last_point"] - graph.driving) * lane["spacing_m"]
        can_start = (lane["junction"] < 0) & (room_m > _ROOM_AT_START_M) & self._wide[graph.driving]
        self._starts = graph.driving[can_start]
        self._start_ends_m = lane["spacing_m"][can_start].cumsum(dtype=float)
        self._changes = np.full((len(points), 2), -1)
        for column, side in enumerate((-1, 1) if lane_changes else ()):
            starts, ends, allowed = graph.lane_changes(side, LANE_CHANGE_M)
            self._changes[starts[allowed], column] = ends[allowed]

    def routes(
        self,
        numbers: Iterable[int],
        length_m: float,
        seed: int,
        scenario_every_m: float | None = None,
    ) -> Iterator[Route]:
        """Each route depends only on its number and the seed, so asking for more keeps the rest."""
        for number in numbers:
            rng = stream(seed, f"route in {self._town_name}", number)
            preset = list(_WEATHERS.values())[rng.integers(len(_WEATHERS))]
            weather = dict(zip(_WEATHER_KEYS, map(str, preset), strict=True))
            route = Route(str(number), self._town_name, self._route(rng, length_m), (weather,))
            if scenario_every_m:
                scenarios = match_route(self._graph, route).invent(rng, scenario_every_m)
                route = dataclasses.replace(route, scenarios=tuple(scenarios))
            yield route

    def _route(self, rng: np.random.Generator, length_m: float) -> np.ndarray:
        # The margin covers rounding, and lanes that are shorter than their neighbours in a curve.
        margin_m = 3 + length_m / 100
        for _ in range(_ATTEMPTS if len(self._starts) else 0):
            if (path := self._walk(rng, length_m + margin_m)) is not None:
                return self._graph.trace(path)[: int(length_m) + 3]
        raise InputError(
            f"{self._town_name} has no room for routes of {length_m:g} m: {_ATTEMPTS} random "
            "walks met a dead end. Lower routes.length_m, or give routes.file."
        )

    def _walk(self, rng: np.random.Generator, length_m: float) -> np.ndarray | None:
        town = self._graph.town
        point = self._starts[
            np.searchsorted(self._start_ends_m, rng.uniform(0, self._start_ends_m[-1]))
        ]
        runs, walked_m, hold_until_m = [], 0.0, _ROOM_AT_START_M
        while True:
            lane_index = town.points["lane"][point]
            lane = town.lanes[lane_index]
            run = np.arange(point, lane["last_point"] + 1)
            at_m = walked_m + (run - point) * float(lane["spacing_m"])
            run, at_m = (each[: np.searchsorted(at_m, length_m) + 1] for each in (run, at_m))
            wants_change = rng.random(len(run)) < _CHANGE_CHANCE_PER_M * lane["spacing_m"]
            can_change = (at_m >= hold_until_m) & (self._changes[run].max(axis=1) >= 0)
            changes = np.flatnonzero(wants_change & can_change)
            last = changes[0] if len(changes) else len(run) - 1
            runs.append(run[: last + 1])
            walked_m = at_m[last]
            if walked_m >= length_m:
                path = np.concatenate(runs)
                return path if self._wide[path[0]] and self._wide[path[-1]] else None
            if len(changes):
                point = rng.choice([end for end in self._changes[run[last]] if end >= 0])
                walked_m += LANE_CHANGE_M
                hold_until_m = walked_m + _HOLD_AFTER_CHANGE_M
            elif lane["successor_count"] and len(runs) < length_m:
                point = town.lanes["first_point"][rng.choice(town.successors_of(lane_index))]
            else:
                return None
