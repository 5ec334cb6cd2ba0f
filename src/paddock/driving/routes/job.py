"""The routes job: one town and a source of routes in, CaRL's route files and a stage out."""

import contextlib
import dataclasses
import logging
import shutil
from collections.abc import Iterator
from pathlib import Path

from paddock.driving.maps.builtin import builtin_opendrive
from paddock.driving.routes.files import carl_file_name, read_routes, write_routes
from paddock.driving.routes.generator import RouteGenerator
from paddock.driving.routes.graph import LaneGraph
from paddock.driving.routes.matching import StageBuilder
from paddock.driving.routes.planner import Unplannable
from paddock.driving.routes.sources import load_town, planned
from paddock.errors import InputError
from paddock.files import copy_file, hash_file, hash_json
from paddock.store.steps import Result, Step

log = logging.getLogger(__name__)


def make_routes(step: Step) -> Result:
    """Prepare one town and its routes."""
    name = step.settings["town"]
    fetched = [folder / f"{name}.xodr" for folder in step.after.get("town", [])]
    town_file = next(iter([*step.files["town"], *fetched]), None)
    graph = LaneGraph(load_town(name, town_file)[0])
    # A CARLA server that lacks the town builds it from this copy.
    if town_file is None:
        (step.folder / "town.xodr").write_bytes(builtin_opendrive(name))
    else:
        is_packed = town_file.suffix.lower() == ".gz"
        copy_file(town_file, step.folder / f"town.xodr{'.gz' * is_packed}")

    if given := step.files.get("dense_routes"):
        files = [Path(shutil.copyfile(file, step.folder / file.name)) for file in given]
    elif step.files.get("sparse_routes"):
        files = [_densify_file(step, graph)]
    else:
        lane_changes = step.settings["random"]["lane_changes"]
        files = _generate(step, RouteGenerator(graph, name, lane_changes))

    # Reading the files back makes a stage the same whether paddock or someone else wrote them.
    builder = StageBuilder(graph, name)
    for file in given or files:
        with _blaming(file, name):
            if not builder.add(read_routes(file, name)):
                raise Unplannable("it holds no route in this town. Remove it.")
    stage = builder.build()
    stage.save(step.folder)
    length_km = stage.course.routes["length_m"].sum() / 1000
    counts = len(stage.route_ids), length_km, stage.scenario_count
    log.info("%s: %d routes, with %.1f km and %d scenarios in all", name, *counts)
    if unsupported := stage.unsupported_scenarios:
        listed = ", ".join(f"{count} {kind}" for kind, count in sorted(unsupported.items()))
        log.warning("Warning: these scenarios in %s will not run: %s.", name, listed)
    made = [*files, *(step.folder / "stage").iterdir()]
    return Result(
        digest=hash_json([hash_file(file) for file in files]),
        files=sorted(str(path.relative_to(step.folder)) for path in made),
    )


@contextlib.contextmanager
def _blaming(source: Path, town: str) -> Iterator[None]:
    try:
        yield
    except Unplannable as error:
        raise InputError(f"{source}, in {town}: {error}") from None


def _densify_file(step: Step, graph: LaneGraph) -> Path:
    [source], name = step.files["sparse_routes"], step.settings["town"]
    with _blaming(source, name):
        dense = [planned(graph, route) for route in read_routes(source, name)]
    file = step.folder / carl_file_name(name, 0)
    write_routes(file, (dataclasses.replace(route, town=name) for route in dense))
    return file


def _generate(step: Step, generator: RouteGenerator) -> list[Path]:
    wanted = step.settings["random"]
    files = []
    for index in range(wanted["files"]):
        numbers = range(index * wanted["count"], (index + 1) * wanted["count"])
        files.append(step.folder / carl_file_name(step.settings["town"], index))
        recipe = wanted["length_m"], wanted["seed"], wanted["scenario_every_m"]
        write_routes(files[-1], generator.routes(numbers, *recipe))
    return files
