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
from paddock.experiment.steps import RESULTS, Step

TRAINING_TOWNS = ("Alder", "Birch", "Cedar", "Elm")
EVALUATION_TOWNS = ("Maple",)


def plan(steps_folder: Path, composed: dict[str, Any]) -> Plan:
    settings = DrivingSettings.parse(composed)
    towns_folder, plain = settings.site.towns_folder, settings.plain()
    training_routes = _routes("train", settings.train, TRAINING_TOWNS, towns_folder)
    test_routes = _routes("evaluation", settings.evaluation, EVALUATION_TOWNS, towns_folder)
    if settings.pool.envs < len(training_routes):
        raise InputError(
            f"Setting 'pool.envs' is {settings.pool.envs}, too few for one in each of the "
            f"{len(training_routes)} training towns."
        )

    step = functools.partial(Step.plan, context={"site": plain["site"]})
    train = Step.plan(
        steps_folder / "train",
        {key: plain[key] for key in ("seed", "algo", "pool", "traffic")},
        after={"routes": training_routes},
        # A bad evaluation town or route should stop the run now, not after a week of training.
        context={"site": plain["site"], "wait_for": [str(each.folder) for each in test_routes]},
    )
    trials = {"seed": settings.evaluation.seed, "traffic": plain["traffic"]}
    baselines = step(steps_folder / "baselines", trials, after={"routes": test_routes})
    evaluate = step(
        steps_folder / "evaluate",
        trials | {key: plain["evaluation"][key] for key in ("model", "animation_s")},
        after={"routes": test_routes, "train": [train]},
    )
    return Plan(settings, [*training_routes, *test_routes], [train, evaluate, baselines])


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
