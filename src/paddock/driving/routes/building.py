"""Gather a town's routes and their scenarios into a stage."""

from collections.abc import Collection, Iterable

import numpy as np

from paddock.driving.routes.course import GATE, NEVER_M, ROUTE, SET_UP_M, WAYPOINT, Course
from paddock.driving.routes.files import Route
from paddock.driving.routes.graph import LaneGraph
from paddock.driving.routes.matching import match_route
from paddock.driving.routes.scenarios.catalogue import TYPES
from paddock.driving.routes.scenarios.placing import Placer
from paddock.driving.routes.scenarios.roads import roads_of
from paddock.driving.routes.scenarios.scripts import Script, Tables
from paddock.driving.routes.stage import Stage

_NEVER = (-1, NEVER_M)


class StageBuilder:
    def __init__(
        self,
        graph: LaneGraph,
        town_name: str,
        excluded: Collection[str] = (),
        runnable: Collection[str] | None = None,
    ) -> None:
        """Scenarios of other types than the `runnable` are unsupported."""
        self._graph, self._town_name = graph, town_name
        self._placer, self._tables = Placer(roads_of(graph), runnable or TYPES, excluded), Tables()
        self._ids: list[str] = []
        self._routes: list[tuple[int, ...]] = []
        self._waypoints: list[np.ndarray] = []
        self._waypoint_count = self._most_running = self._most_actors = 0
        self._stop_lines: list[tuple[int, float]] = []
        self._entries: list[tuple[int, float]] = []

    def add(self, routes: Iterable[Route]) -> int:
        """Returns how many there were."""
        lanes, known = self._graph.town.lanes, len(self._ids)
        for route in routes:
            way = match_route(self._graph, route)
            waypoints, gates = way.waypoints, way.gates
            firsts = len(self._stop_lines), len(self._entries), len(self._tables)
            self._ids.append(route.id)
            self._routes.append((self._waypoint_count, len(waypoints) - 1, *firsts))
            self._waypoints.append(waypoints)
            self._waypoint_count += len(waypoints)
            self._stop_lines += [*(each for each in gates if lanes["signal"][each[0]]), _NEVER]
            self._entries += [*(each for each in gates if lanes["junction"][each[0]] >= 0), _NEVER]
            scripts = self._placer.place_all(way, route)
            for script in (*scripts, Script(NEVER_M)):
                self._tables.add(script)
            self._measure(scripts)
        return len(self._ids) - known

    def _measure(self, scripts: list[Script]) -> None:
        running: list[Script] = []
        for script in scripts:
            running = [each for each in running if each.end_m > script.trigger_m - SET_UP_M - 5]
            running.append(script)
            actors = sum(actor.most_at_once for each in running for actor in each.actors)
            self._most_running = max(self._most_running, len(running))
            self._most_actors = max(self._most_actors, actors)

    def build(self) -> Stage:
        course = Course(
            routes=np.array(self._routes, ROUTE),
            waypoints=np.concatenate(self._waypoints, dtype=WAYPOINT),
            stop_lines=np.array(self._stop_lines, GATE),
            entries=np.array(self._entries, GATE),
            **self._tables.arrays(),
        )
        return Stage(
            self._town_name,
            self._graph.town,
            course,
            self._ids,
            list(TYPES),
            {key: dict(sorted(counts.items())) for key, counts in self._placer.left_out.items()},
            self._most_running,
            self._most_actors,
        )
