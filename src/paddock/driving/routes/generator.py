"""Long random routes, made as CaRL makes them: a walk with random turns and lane changes."""

import dataclasses
import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from paddock.driving.maps.town import MIN_HALF_WIDTH_M
from paddock.driving.routes.files import Route
from paddock.driving.routes.graph import LANE_CHANGE_M, LaneGraph
from paddock.driving.routes.matching import match_route
from paddock.driving.routes.scenarios.catalogue import TYPES
from paddock.driving.routes.scenarios.elements import element_of
from paddock.driving.routes.scenarios.generating import LEAD_IN_M, along_route, generate
from paddock.driving.routes.scenarios.names import USUAL
from paddock.driving.routes.scenarios.roads import roads_of
from paddock.driving.routes.scenarios.spots import Corridor
from paddock.errors import InputError
from paddock.seeds import stream

_CHANGE_CHANCE_PER_M = 0.1
_HOLD_AFTER_CHANGE_M = 200.0
_ROOM_AT_START_M = 10.0
_ATTEMPTS = 500
# Routes around one scenario are cut from this many longer walks.
_WALKS, _WALK_M = 1000, 900.0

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


def _weathers(rng: np.random.Generator) -> tuple[dict[str, str]]:
    preset = list(_WEATHERS.values())[rng.integers(len(_WEATHERS))]
    return (dict(zip(_WEATHER_KEYS, map(str, preset), strict=True)),)


class RouteGenerator:
    def __init__(
        self,
        graph: LaneGraph,
        town_name: str,
        lane_changes: bool = True,
        varies_scenarios: bool = True,
    ) -> None:
        self._graph, self._town_name = graph, town_name
        self._is_varied = varies_scenarios
        points, lanes = graph.town.points, graph.town.lanes
        self._wide = points["half_width_m"] >= MIN_HALF_WIDTH_M
        lane = lanes[points["lane"][graph.driving]]
        room_m = (lane["last_point"] - graph.driving) * lane["spacing_m"]
        can_start = (lane["junction"] < 0) & (room_m > _ROOM_AT_START_M) & self._wide[graph.driving]
        self._starts = graph.driving[can_start]
        self._start_ends_m = lane["spacing_m"][can_start].cumsum(dtype=float)
        self._changes = np.full((len(points), 2), -1)
        for column, side in enumerate((-1, 1) if lane_changes else ()):
            starts, ends = graph.lane_changes(side)
            self._changes[starts, column] = ends

    def routes(
        self,
        numbers: Iterable[int],
        length_m: float,
        seed: int,
        scenario_every_m: float | None = None,
        types: Sequence[str] = USUAL,
    ) -> Iterator[Route]:
        """Each route depends only on its number and the seed, so asking for more keeps the rest."""
        for number in numbers:
            rng = stream(seed, f"route in {self._town_name}", number)
            weathers = _weathers(rng)
            route = Route(str(number), self._town_name, self._route(rng, length_m), weathers)
            if scenario_every_m:
                scenarios = along_route(
                    self._corridor(route), rng, scenario_every_m, types, self._is_varied
                )
                route = dataclasses.replace(route, scenarios=tuple(scenarios))
            yield route

    def routes_by_type(
        self, numbers: Iterable[int], length_m: float, seed: int, types: Sequence[str]
    ) -> Iterator[Route]:
        """For each number and type, a route around one scenario, as Bench2Drive's are.

        It is longer than `length_m` if its scenario needs that.
        """
        walk_m = length_m + _WALK_M

        @functools.cache
        def walk(index: int) -> Corridor:
            rng = stream(seed, f"walk in {self._town_name}", index)
            # A walk changes lanes as soon as it may, which leaves no room for some types.
            positions = self._route(rng, walk_m, keeps_lane=index % 2 == 0)
            return self._corridor(Route("", self._town_name, positions))

        misfits: list[str] = []
        for number, name in itertools.product(numbers, types):
            if name in misfits:
                continue
            rng, kind = stream(seed, f"{name} in {self._town_name}", number), TYPES[name]
            window = range(2 * LEAD_IN_M, int(walk_m - max(length_m, kind.spot.ahead_m)))
            for corridor in map(walk, rng.permutation(_WALKS).tolist()):
                if found := generate(corridor, rng, name, window, self._is_varied):
                    break
            else:
                misfits.append(name)
                continue
            scenario, start_m = found[0], found[1] - LEAD_IN_M * (not kind.is_at_start)
            while start_m and not corridor.is_street(start_m, start_m + 5):
                start_m -= 1
            end_m = max(start_m + int(length_m), found[1] + kind.spot.ahead_m) + 3
            positions, element = (
                corridor.way.positions[start_m:end_m],
                element_of(scenario, f"{name}_00"),
            )
            yield Route(f"{name}_{number}", self._town_name, positions, _weathers(rng), (element,))
        if misfits:
            raise InputError(
                f"Random routes in {self._town_name} have no place for some scenario types. Add "
                f"them to routes.exclude_scenarios=[{','.join(misfits)}]. In a town such as Aspen "
                "all fit, if routes.lane_changes is on."
            )

    def _corridor(self, route: Route) -> Corridor:
        return Corridor(roads_of(self._graph), match_route(self._graph, route))

    def _route(
        self, rng: np.random.Generator, length_m: float, keeps_lane: bool = False
    ) -> np.ndarray:
        # The margin covers rounding, and lanes that are shorter than their neighbours in a curve.
        margin_m = 3 + length_m / 100
        for _ in range(_ATTEMPTS if len(self._starts) else 0):
            if (path := self._walk(rng, length_m + margin_m, keeps_lane)) is not None:
                return self._graph.trace(path)[: int(length_m) + 3]
        raise InputError(
            f"{self._town_name} has no room for routes of {length_m:g} m: {_ATTEMPTS} random "
            "walks met a dead end. Lower routes.length_m, or give routes.file."
        )

    def _walk(
        self, rng: np.random.Generator, length_m: float, keeps_lane: bool
    ) -> np.ndarray | None:
        town = self._graph.town
        point = self._starts[
            np.searchsorted(self._start_ends_m, rng.uniform(0, self._start_ends_m[-1]))
        ]
        runs, walked_m, hold_until_m = [], 0.0, np.inf if keeps_lane else _ROOM_AT_START_M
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
