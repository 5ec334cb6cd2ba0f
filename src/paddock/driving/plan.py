"""The steps of a driving experiment: routes per town, training, baselines and evaluation."""

import functools
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from paddock.driving.maps.catalogue import find_town, town_key
from paddock.driving.routes.files import carl_files, towns_in_file
from paddock.driving.settings import DrivingSettings, EvaluationSettings, TrainingSettings
from paddock.experiment.errors import InputError
from paddock.experiment.planning import Plan
from paddock.experiment.sources import find_checkpoint
from paddock.experiment.steps import RESULTS, Step

TRAINING_TOWNS = ("Alder", "Birch", "Cedar", "Elm")
EVALUATION_TOWNS = ("Maple",)


def plan(steps_folder: Path, composed: dict[str, Any]) -> Plan:
    settings = DrivingSettings.parse(composed)
    plain, model = settings.plain(), settings.evaluation.model
    routes = _routes(
        "evaluation", settings.evaluation, EVALUATION_TOWNS, settings.site.towns_folder
    )
    step = functools.partial(Step.plan, context={"site": plain["site"]})
    trials = {"seed": settings.evaluation.seed, "traffic": plain["traffic"]}
    baselines = step(steps_folder / "baselines", trials, after={"routes": routes})
    trials["animation_s"] = settings.evaluation.animation_s

    if isinstance(model, Path):
        file = find_checkpoint("evaluation.model", model, steps_folder.parent)
        after = {"routes": routes, "train": []}
        evaluate = step(steps_folder / "evaluate", trials, files={"model": [file]}, after=after)
        return Plan(settings, routes, [evaluate, baselines])
    train, training_routes = _training(steps_folder, settings, routes)
    after = {"routes": routes, "train": [train]}
    evaluate = step(steps_folder / "evaluate", trials | {"model": model}, after=after)
    return Plan(settings, [*training_routes, *routes], [train, evaluate, baselines])


def _training(
    steps_folder: Path, settings: DrivingSettings, test_routes: list[Step]
) -> tuple[Step, list[Step]]:
    """The training step, and those that make its routes."""
    routes = _routes("train", settings.train, TRAINING_TOWNS, settings.site.towns_folder)
    if settings.pool.envs < len(routes):
        raise InputError(
            f"Setting 'pool.envs' is {settings.pool.envs}, too few for one in each of the "
            f"{len(routes)} training towns."
        )
    plain, files = settings.plain(), {}
    if settings.init_from:
        files["init_from"] = [find_checkpoint("init_from", settings.init_from, steps_folder.parent)]
    train = Step.plan(
        steps_folder / "train",
        {key: plain[key] for key in ("seed", "algo", "pool", "traffic")},
        files=files,
        after={"routes": routes},
        # A bad evaluation town or route should stop the run now, not after a week of training.
        context={"site": plain["site"], "wait_for": [str(each.folder) for each in test_routes]},
    )
    return train, routes


def _routes(
    group: str,
    settings: TrainingSettings | EvaluationSettings,
    default_towns: Iterable[str],
    towns_folder: Path | None,
) -> list[Step]:
    """One step per town. They live outside the experiment, so others find them too."""
    routes, source = settings.routes, settings.routes.file or settings.routes.folder
    given: dict[str, list[Path]] = {}
    if routes.file:
        given = {town: [routes.file] for town in towns_in_file(routes.file)}
    elif routes.folder:
        given = carl_files(routes.folder)
    given_by_key: dict[str, list[Path]] = {}
    for town, paths in given.items():
        given_by_key[town_key(town)] = sorted({*given_by_key.get(town_key(town), []), *paths})

    steps = []
    for town in {
        town_key(each): each for each in settings.towns or given or default_towns
    }.values():
        try:
            name, town_file = find_town(town, towns_folder)
        except InputError as error:
            named_by = (
                f"Setting '{group}.towns'" if settings.towns else f"{source} (see {group}.towns)"
            )
            raise InputError(f"{named_by}: {error}") from None
        files = {"town": [town_file] if town_file else []}
        wanted: dict[str, Any] = {"town": name}
        if source is None:
            wanted["random"] = routes.model_dump(exclude={"file", "folder"})
        elif town_key(name) in given_by_key:
            files["sparse_routes" if routes.file else "dense_routes"] = given_by_key[town_key(name)]
        else:
            raise InputError(
                f"{source} has no route in {name}, only in {', '.join(given)}. "
                f"Change {group}.towns."
            )
        steps.append(Step.plan(RESULTS / "routes" / name, wanted, files=files))
    return steps
