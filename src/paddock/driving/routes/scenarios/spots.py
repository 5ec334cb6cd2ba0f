"""Where along a route a new scenario fits. Each kind of spot proposes triggers and parameters."""

import functools
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntFlag, auto
from typing import Any, Protocol

import numpy as np

from paddock.driving.maps.town import Command, Signal, Surface
from paddock.driving.routes.matching import Way
from paddock.driving.routes.scenarios.roads import Arm, Roads
from paddock.driving.routes.scenarios.scripts import Skipped
from paddock.driving.routes.scenarios.streams import path_across

Proposals = Iterator[tuple[int, dict[str, Any]]]
_BEFORE_JUNCTION_M = 20, 30
_SOURCE_M = 35, 80
_SHALLOW_COS = 0.85
_MAIN_ROAD_MPS = 49 / 3.6


class Beside(IntFlag):
    KERB = auto()
    PARKING = auto()
    ALIKE = auto()
    """A driving lane of the same direction."""
    ONCOMING = auto()


ANYTHING = ~Beside(0)


class Corridor:
    """A route, and what is along it."""

    def __init__(self, roads: Roads, way: Way) -> None:
        self.roads, self.way, self.points = roads, way, way.waypoints["point"]
        self.is_changing = way.waypoints["command"] >= Command.CHANGE_LEFT
        self.is_busy = self.is_changing | (roads.junction_of[self.points] >= 0)
        junctions = roads.town.lanes["junction"]
        self.entries = [
            (lane, int(at_m))
            for lane, at_m in way.gates
            if junctions[lane] >= 0
            and at_m > 2
            and roads.junction_of[self.points[int(at_m) - 2]] < 0
        ]

    @functools.cached_property
    def beside(self) -> np.ndarray:
        """To the left and the right of each waypoint."""
        others = self.roads.town.neighbours[self.points]
        surfaces = np.where(others < 0, Surface.SIDEWALK, self.roads.town.points["surface"][others])
        is_alike = (self.roads.ways[others] / self.roads.ways[self.points, None]).real > 0
        kinds = [surfaces > Surface.PARKING, surfaces == Surface.PARKING, is_alike]
        return np.select(kinds, [Beside.KERB, Beside.PARKING, Beside.ALIKE], Beside.ONCOMING)

    def is_street(self, from_m: int, to_m: int) -> bool:
        return from_m >= 0 and to_m < len(self.points) and not self.is_busy[from_m:to_m].any()

    def place(self, point: int) -> tuple[float, ...]:
        return tuple(round(float(self.roads.town.points[axis][point]), 1) for axis in "xyz")

    def flow(self, path: np.ndarray) -> dict[str, Any]:
        return {"start_actor_flow": self.place(path[0]), "end_actor_flow": self.place(path[-1])}


class Spot(Protocol):
    @property
    def ahead_m(self) -> int:
        """How much of the route it needs after the trigger."""

    def propose(self, corridor: Corridor, rng: np.random.Generator) -> Proposals: ...


@dataclass(frozen=True)
class Street:
    """With no junction or lane change."""

    ahead_m: int
    left: Beside = ANYTHING
    right: Beside = ANYTHING
    behind_m: int = 10

    def propose(self, corridor: Corridor, rng: np.random.Generator) -> Proposals:
        fits = (corridor.beside & [self.left, self.right]).all(axis=1) & ~corridor.is_busy
        misfits, length_m = np.append(0, (~fits).cumsum()), self.behind_m + self.ahead_m
        starts = np.flatnonzero(misfits[length_m:] == misfits[:-length_m])[::5]
        return ((self.behind_m + int(each), {}) for each in starts)


@dataclass(frozen=True)
class LaneChange:
    ahead_m: int = 100

    def propose(self, corridor: Corridor, rng: np.random.Generator) -> Proposals:
        starts = np.flatnonzero(np.diff(corridor.is_changing.astype(int)) > 0)
        return ((int(each) - 30, {}) for each in starts)


@dataclass(frozen=True)
class Junction:
    turns: tuple[Command, ...] = (Command.LEFT, Command.RIGHT, Command.STRAIGHT)
    signals: tuple[Signal, ...] = tuple(Signal)
    arms: int | None = None
    ahead_m: int = 90

    def propose(self, corridor: Corridor, rng: np.random.Generator) -> Proposals:
        for lane, entry_m in corridor.entries:
            at_m = entry_m - int(rng.integers(*_BEFORE_JUNCTION_M))
            if corridor.is_street(at_m - 5, entry_m - 1) and self._suits(corridor.roads, lane):
                try:
                    yield from ((at_m, each) for each in self._parameters(corridor, lane, rng))
                except Skipped:
                    continue

    def _suits(self, roads: Roads, lane_index: int) -> bool:
        lane = roads.town.lanes[lane_index]
        if lane["command"] not in self.turns or lane["signal"] not in self.signals:
            return False
        ends = roads.town.lanes["last_point"][roads.approaches(lane["junction"])]
        arms = len(
            set(np.round(np.angle(roads.ways[ends] / roads.ways[ends[0]], deg=True) / 90) % 4)
        )
        return arms > 1 and self.arms in (None, arms)  # A ramp makes no arm of its own.

    def _parameters(
        self, corridor: Corridor, lane: int, rng: np.random.Generator
    ) -> Iterator[dict[str, Any]]:
        yield {}


@dataclass(frozen=True)
class MainRoad(Junction):
    """The route turns across a fast road's stream from this arm."""

    arm: Arm = Arm.opposite
    ahead_m: int = 130

    def _parameters(
        self, corridor: Corridor, lane: int, rng: np.random.Generator
    ) -> Iterator[dict[str, Any]]:
        roads = corridor.roads
        approach = roads.arm(roads.town.lanes["first_point"][lane], self.arm)[0]
        path = path_across(roads, approach, rng.uniform(*_SOURCE_M), 70)
        if roads.limit_mps(path[0]) > _MAIN_ROAD_MPS and roads.junction_of[path[-1]] < 0:
            yield corridor.flow(path)


@dataclass(frozen=True)
class BikeLane(Junction):
    def _parameters(
        self, corridor: Corridor, lane: int, rng: np.random.Generator
    ) -> Iterator[dict[str, Any]]:
        roads, lanes = corridor.roads, corridor.roads.town.lanes
        for approach in roads.approaches(lanes["junction"][lane]):
            start = roads.behind(lanes["last_point"][approach], 40, to_junction=True)[0]
            beside = roads.beside(start, 1)
            if roads.town.origins["is_bike_lane"][beside]:
                yield {"start_actor_flow": corridor.place(beside)}


def _merging_with(roads: Roads, lane: int) -> list[int]:
    """The junction lanes that join this one at a shallow angle."""
    firsts = roads.town.lanes["first_point"]
    return [
        other
        for after in roads.town.successors_of(lane).tolist()
        for other in roads.predecessors[after]
        if other != lane
        and (roads.ways[firsts[other]] / roads.ways[firsts[lane]]).real > _SHALLOW_COS
    ]


def _is_ramp(roads: Roads, point: int) -> bool:
    return len(roads.carriageway(point)) == 1


@dataclass(frozen=True)
class OnRamp:
    """The route joins a highway."""

    ahead_m: int = 210

    def propose(self, corridor: Corridor, rng: np.random.Generator) -> Proposals:
        roads, lanes = corridor.roads, corridor.roads.town.lanes
        for lane, entry_m in corridor.entries:
            for other in _merging_with(roads, lane):
                source = roads.behind(lanes["first_point"][other], 70, to_junction=True)[0]
                sink = roads.ahead(lanes["last_point"][other], 40, to_junction=True)[-1]
                exit_m = entry_m + int(lanes["length_m"][lane]) + 2
                is_clear = corridor.is_street(entry_m - 35, entry_m - 1) and corridor.is_street(
                    exit_m, exit_m + 40
                )
                if is_clear and not _is_ramp(roads, source):
                    yield entry_m - 30, corridor.flow(np.array([source, sink]))


@dataclass(frozen=True)
class PastOnRamp:
    """The route passes one in the lane to the left of that which it joins."""

    ahead_m: int = 230

    def propose(self, corridor: Corridor, rng: np.random.Generator) -> Proposals:
        roads, lanes = corridor.roads, corridor.roads.town.lanes
        for lane, entry_m in corridor.entries:
            exit_m = entry_m + int(lanes["length_m"][lane]) + 2
            if not (
                corridor.is_street(entry_m - 35, entry_m - 1)
                and corridor.is_street(exit_m, exit_m + 40)
            ):
                continue
            outer = roads.graph.lanes_beside[1][corridor.points[entry_m - 5]]
            for own in (
                roads.town.successors_of(roads.lane_of[outer]).tolist() if outer >= 0 else ()
            ):
                for ramp in _merging_with(roads, own):
                    start = roads.behind(lanes["first_point"][ramp], 25, to_junction=True)[0]
                    if _is_ramp(roads, start):
                        yield entry_m - 30, {"other_actor_location": corridor.place(start)}


@dataclass(frozen=True)
class OffRamp:
    """The route changes to a highway's outer lane, and soon leaves by a ramp."""

    ahead_m: int = 250

    def propose(self, corridor: Corridor, rng: np.random.Generator) -> Proposals:
        roads, lanes = corridor.roads, corridor.roads.town.lanes
        changes = np.flatnonzero(corridor.way.waypoints["command"] == Command.CHANGE_RIGHT)
        starts = changes[np.diff(changes, prepend=-2) > 1].tolist()
        for (lane, entry_m), start_m in itertools.product(corridor.entries, starts):
            is_near = 25 < entry_m - start_m < 110 and lanes["command"][lane] == Command.STRAIGHT
            if (
                is_near
                and start_m > 40
                and _is_ramp(roads, roads.ahead(lanes["last_point"][lane], 5)[-1])
            ):
                before = corridor.points[entry_m - 3]
                path = np.append(
                    roads.behind(before, entry_m - start_m + 110), roads.ahead(before, 150)
                )
                if not _is_ramp(roads, path[-1]):
                    yield start_m - 40, corridor.flow(path)
