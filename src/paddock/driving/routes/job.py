"""The routes job: one town and a source of routes in, CaRL's route files and a stage out."""

import contextlib
import dataclasses
import logging
import shutil
from collections.abc import Iterator
from pathlib import Path

from paddock.driving.maps.builtin import builtin_opendrive
from paddock.driving.routes.building import StageBuilder
from paddock.driving.routes.files import carl_file_name, read_routes, write_routes
from paddock.driving.routes.generator import RouteGenerator
from paddock.driving.routes.graph import LaneGraph
from paddock.driving.routes.planner import Unplannable
from paddock.driving.routes.scenarios.catalogue import types_named
from paddock.driving.routes.scenarios.names import IN_CARLA, USUAL
from paddock.driving.routes.sources import load_town, planned
from paddock.driving.routes.stage import Stage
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
    elif "random" not in step.settings:
        files = [_densify_file(step, graph)]
    else:
        wanted = step.settings["random"]
        is_varied = wanted["scenario_parameters"] == "random"
        files = _generate(step, RouteGenerator(graph, name, wanted["lane_changes"], is_varied))

    # Reading the files back makes a stage the same whether paddock or someone else wrote them.
    runnable = IN_CARLA if step.settings.get("in_carla") else None
    builder = StageBuilder(graph, name, step.settings.get("exclude_scenarios", ()), runnable)
    for file in given or files:
        with _blaming(file, name):
            if not builder.add(read_routes(file, name)):
                raise Unplannable("it holds no route in this town. Remove it.")
    stage = builder.build()
    _report_left_out(stage, step.settings.get("must_run_all", False))
    if step.settings.get("random", {}).get("scenario_types"):
        placed = {
            each for route in range(len(stage.route_ids)) for each in stage.types_along(route)
        }
        if lacking := [each for each in _types_to_generate(step) if each not in placed]:
            log.warning("Warning: no route in %s has a place for %s.", name, ", ".join(lacking))
    stage.save(step.folder)
    length_km = stage.course.routes["length_m"].sum() / 1000
    counts = len(stage.route_ids), length_km, stage.scenario_count
    log.info("%s: %d routes, with %.1f km and %d scenarios in all", name, *counts)
    made = [*files, *(step.folder / "stage").iterdir()]
    return Result(
        digest=hash_json([hash_file(file) for file in files]),
        files=sorted(str(path.relative_to(step.folder)) for path in made),
    )


def _report_left_out(stage: Stage, must_run_all: bool) -> None:
    listed = {
        why: ", ".join(f"{count} {kind}" for kind, count in counts.items())
        for why, counts in stage.left_out.items()
    }
    if listed["skipped"]:
        log.info("The leaderboard would skip these scenarios too: %s.", listed["skipped"])
    if listed["skipped"] and not stage.scenario_count:
        log.warning("Warning: no scenario runs in %s. See `paddock map`.", stage.town_name)
    if not listed["unsupported"]:
        return
    problem = f"paddock cannot run these scenarios in {stage.town_name}: {listed['unsupported']}."
    if must_run_all:
        types = ",".join(sorted({each.split(" (")[0] for each in stage.left_out["unsupported"]}))
        raise InputError(
            f"{problem} A score without them would be too high. To accept that, add their types "
            f"to the setting evaluation.routes.exclude_scenarios=[{types}]."
        )
    log.warning("Warning: %s", problem)


@contextlib.contextmanager
def _blaming(source: Path, town: str) -> Iterator[None]:
    try:
        yield
    except Unplannable as error:
        raise InputError(f"{source}, in {town}: {error}") from None


def _densify_file(step: Step, graph: LaneGraph) -> Path:
    fetched = [next(folder.glob("*.xml")) for folder in step.after.get("route_file", [])]
    [source], name = fetched or step.files["sparse_routes"], step.settings["town"]
    with _blaming(source, name):
        dense = [planned(graph, route) for route in read_routes(source, name)]
    file = step.folder / carl_file_name(name, 0)
    write_routes(file, (dataclasses.replace(route, town=name) for route in dense))
    return file


def _generate(step: Step, generator: RouteGenerator) -> list[Path]:
    wanted = step.settings["random"]
    files, types = [], _types_to_generate(step)
    for index in range(wanted["files"]):
        numbers = range(index * wanted["count"], (index + 1) * wanted["count"])
        files.append(step.folder / carl_file_name(step.settings["town"], index))
        recipe = numbers, wanted["length_m"], wanted["seed"]
        if wanted["per_scenario_type"]:
            write_routes(files[-1], generator.routes_by_type(*recipe, types))
        else:
            write_routes(files[-1], generator.routes(*recipe, wanted["scenario_every_m"], types))
    return files


def _types_to_generate(step: Step) -> list[str]:
    named, excluded = (
        step.settings["random"]["scenario_types"],
        step.settings.get("exclude_scenarios", ()),
    )
    if step.settings.get("in_carla") and not named:
        named = [each for each in USUAL if each in IN_CARLA]
    if types := [each for each in types_named(named) if each not in excluded]:
        return types
    raise InputError("routes.exclude_scenarios leaves none of routes.scenario_types. Take one out.")
