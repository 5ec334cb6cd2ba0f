"""Towns and routes from where users keep them, outside any workflow."""

import tempfile
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from paddock.driving.maps.builtin import builtin_opendrive
from paddock.driving.maps.catalogue import find_town
from paddock.driving.maps.reader import TownFacts, read_town
from paddock.driving.maps.town import Town
from paddock.driving.routes.building import StageBuilder
from paddock.driving.routes.files import Route, read_routes
from paddock.driving.routes.generator import RouteGenerator
from paddock.driving.routes.graph import LaneGraph
from paddock.driving.routes.matching import match_route
from paddock.driving.routes.planner import Unplannable, densify
from paddock.driving.routes.scenarios.catalogue import types_named
from paddock.driving.routes.scenarios.placing import Placer
from paddock.driving.routes.scenarios.roads import roads_of
from paddock.driving.routes.stage import Stage


def load_town(name: str, file: Path | None) -> tuple[Town, TownFacts]:
    """The town in `file`, or else the built-in one called `name`."""
    if file:
        return read_town(file)
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, f"{name}.xodr")).write_bytes(builtin_opendrive(name))
        return read_town(path)


def random_stage(
    town: str,
    towns_folder: Path | None = None,
    routes: int = 50,
    length_m: float = 1000.0,
    scenario_every_m: float | None = None,
    scenario_types: Sequence[str] | None = None,
) -> Stage:
    """A stage with random routes, made in memory."""
    name, file = find_town(town, towns_folder)
    graph = LaneGraph(load_town(name, file)[0])
    builder, generator = StageBuilder(graph, name), RouteGenerator(graph, name)
    types = types_named(scenario_types)
    builder.add(generator.routes(range(routes), length_m, 0, scenario_every_m, types))
    return builder.build()


def rebuilt(folder: Path, name: str) -> Stage:
    """The stage of a routes step, from the town and the route files that the step has stored."""
    builder = StageBuilder(LaneGraph(read_town(next(folder.glob("town.xodr*")))[0]), name)
    for file in sorted(folder.glob("route_*.xml.gz")):
        builder.add(read_routes(file, name))
    return builder.build()


def planned(graph: LaneGraph, route: Route) -> Route:
    return route if route.is_dense else densify(graph, route)


class Survey(NamedTuple):
    """Of a file's routes in one town."""

    drivable: list[Route]
    problems: list[str]
    """Why each of the others cannot be driven."""
    left_out: Mapping[str, Counter[str]]
    """As a stage has them."""
    route_ids: Mapping[str, list[str]]
    """Of each kind that is left out."""


def survey_routes(town: Town, name: str, file: Path) -> Survey:
    graph = LaneGraph(town)
    placer = Placer(roads_of(graph))
    survey = Survey([], [], placer.left_out, placer.route_ids)
    for route in read_routes(file, name):
        try:
            way = match_route(graph, dense := planned(graph, route))
        except Unplannable as error:
            survey.problems.append(str(error))
        else:
            survey.drivable.append(dense)
            placer.place_all(way, route)
    return survey
