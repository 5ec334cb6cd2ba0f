"""The steps of a driving experiment: routes per town, training, baselines and evaluation."""

import functools
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from paddock.driving.maps.catalogue import find_town, town_key
from paddock.driving.routes.files import carl_files, towns_in_file
from paddock.driving.settings import (
    DrivingSettings,
    EvaluationSettings,
    TaskSettings,
    TrainingSettings,
)
from paddock.experiment.errors import InputError
from paddock.experiment.needs import Needs
from paddock.experiment.planning import Plan
from paddock.experiment.steps import RESULTS, Step
from paddock.learners.needs import SampleCost
from paddock.learners.plan import plan_evaluation, plan_training
from paddock.pool.settings import ChunkSpec

TRAINING_TOWNS = ("Alder", "Birch", "Cedar", "Elm")
EVALUATION_TOWNS = ("Maple",)
_VECTOR_COST = SampleCost(observation_bytes=400, simulation_s=5e-5)
_VIEW_CHANNELS = 10


def plan(steps_folder: Path, composed: dict[str, Any]) -> Plan:
    settings = DrivingSettings.parse(composed)
    plain, model = settings.plain(), settings.evaluation.model
    routes = _routes(
        "evaluation", settings.evaluation, EVALUATION_TOWNS, settings.site.towns_folder
    )
    trials = {"seed": settings.evaluation.seed, "traffic": plain["traffic"]}
    baselines = Step.plan(
        steps_folder / "baselines",
        trials,
        after={"routes": routes},
        context={"site": plain["site"], **_scoring_needs(settings, len(routes)).as_context()},
    )
    # Scores do not depend on the reward.
    sight = settings.task.model_dump(include={"observation", "birds_eye"})
    evaluation_of = functools.partial(
        plan_evaluation,
        steps_folder,
        settings,
        "paddock.driving.evaluation:evaluate",
        {**trials, "task": sight, "animation_s": settings.evaluation.animation_s},
        _scoring_needs(settings, len(routes), _sample_cost(settings.task)),
        references={"task.observation": settings.task.observation},
        after={"routes": routes},
    )
    if isinstance(model, Path):
        return Plan(settings, routes, [evaluation_of(model), baselines])
    train, training_routes = _training(steps_folder, settings, routes)
    own = [train, evaluation_of((train, model)), baselines]
    return Plan(settings, [*training_routes, *routes], own)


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
    task = settings.task
    references = {"task.observation": task.observation, "task.reward": task.reward}
    references |= {f"task.reward_terms.{name}": each for name, each in task.reward_terms.items()}
    groups, chunks = ("traffic", "task"), _chunks(settings, routes)
    after = {"routes": routes}
    train = plan_training(
        steps_folder, settings, groups, chunks, _sample_cost(task), references, after, test_routes
    )
    return train, routes


def _sample_cost(task: TaskSettings) -> SampleCost:
    """The user's own observation is taken to be as large as the bird's-eye view."""
    if task.observation == "vector":
        return _VECTOR_COST
    return _VECTOR_COST._replace(observation_bytes=_VIEW_CHANNELS * task.birds_eye.size_px**2)


def _scoring_needs(settings: DrivingSettings, towns: int, cost: SampleCost = _VECTOR_COST) -> Needs:
    """For a slow driver, who takes five steps a metre."""
    wanted = settings.evaluation.routes
    steps = 5 * towns * wanted.files * wanted.count * wanted.length_m
    return Needs(memory_mb=1500 + 100 * towns, minutes=10 + steps * cost.total_s / 60)


def _chunks(settings: DrivingSettings, towns: list[Step]) -> list[ChunkSpec]:
    """The worlds are shared out evenly among the towns, in runs, and then cut into chunks."""
    pool = settings.pool
    stages = [str(towns[world * len(towns) // pool.envs].folder) for world in range(pool.envs)]
    common = {
        "autoreset_mode": "SameStep",
        "task": settings.task.plain(),
        **settings.traffic.plain(),
    }
    return [
        ChunkSpec(
            factory="paddock.driving.env:DrivingVectorEnv",
            arguments={"town": stages[first : first + pool.chunk_size], **common},
        )
        for first in range(0, pool.envs, pool.chunk_size)
    ]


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
