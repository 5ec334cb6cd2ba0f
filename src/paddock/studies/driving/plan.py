"""The steps of a driving experiment: routes per town, training, baselines and evaluation."""

import functools
from pathlib import Path
from typing import Any

from paddock.algos.needs import SampleCost
from paddock.algos.plan import plan_evaluation, plan_training
from paddock.driving.carla.server import SERVE, require_carla
from paddock.driving.routes.plan import plan_routes
from paddock.driving.settings import DrivingSettings
from paddock.envs.settings import ChunkSpec
from paddock.errors import InputError
from paddock.store.needs import Needs
from paddock.store.steps import Step
from paddock.studies.study import Plan

TRAINING_TOWNS = ("Alder", "Birch", "Cedar", "Elm")
EVALUATION_TOWNS = ("Maple",)
_VECTOR_COST = SampleCost(observation_bytes=400, simulation_s=5e-5)
_VIEW_CHANNELS = 10
# Guesses, from the jobs that CaRL asks for. No real server has been measured.
CARLA_STEP_S, CARLA_MB = 0.2, 4000
NOT_REPEATABLE = {"not_repeatable": "CARLA is not deterministic."}


def plan(steps_folder: Path, composed: dict[str, Any]) -> Plan:
    settings = DrivingSettings.parse(composed)
    scoring = settings.evaluation
    downloads, routes = plan_routes(
        "evaluation.towns", scoring.towns, scoring.routes, settings.site, EVALUATION_TOWNS
    )
    shared, own = [*downloads, *routes], []
    model: Path | tuple[Step, str]
    if isinstance(scoring.model, Path):
        model = scoring.model
    else:
        train, before = _training(steps_folder, settings, routes)
        shared, own, model = [*before, *shared], [train], (train, scoring.model)
    return Plan(settings, shared, [*own, *_scoring(steps_folder, settings, routes, model)])


def _training(
    steps_folder: Path, settings: DrivingSettings, test_routes: list[Step]
) -> tuple[Step, list[Step]]:
    """The training step, and those that make its routes."""
    in_carla, task, given = settings.simulator == "carla", settings.task, settings.training
    if in_carla:
        require_carla(settings.site, settings.carla.servers)
    downloads, routes = plan_routes(
        "training.towns", given.towns, given.routes, settings.site, TRAINING_TOWNS
    )
    if settings.pool.envs < len(routes):
        raise InputError(
            f"Setting '{'carla.servers' if in_carla else 'pool.envs'}' is {settings.pool.envs}, "
            f"too few for one in each of the {len(routes)} training towns."
        )
    references = {"task.observation": task.observation, "task.reward": task.reward}
    references |= {f"task.reward_terms.{name}": each for name, each in task.reward_terms.items()}
    train = plan_training(
        steps_folder,
        settings,
        ["traffic", "task", *["carla"] * in_carla],
        _chunks(settings, routes, in_carla),
        _sample_cost(settings, in_carla),
        references,
        after={"routes": routes},
        wait_for=test_routes,
        context=NOT_REPEATABLE if in_carla else {},
    )
    return train, [*downloads, *routes]


def _scoring(
    steps_folder: Path,
    settings: DrivingSettings,
    routes: list[Step],
    model: Path | tuple[Step, str],
) -> list[Step]:
    """The evaluation and the baselines."""
    in_carla = (settings.evaluation.simulator or settings.simulator) == "carla"
    trials = {"seed": settings.evaluation.seed, "traffic": settings.traffic.plain()}
    context: dict[str, Any] = {"site": settings.site.plain()}
    if in_carla:
        require_carla(settings.site, servers=1)
        trials["carla"] = {"ticks_per_step": settings.carla.ticks_per_step}
        context |= {"server": SERVE, **NOT_REPEATABLE}
    cost = _sample_cost(settings, in_carla)
    needs_of = functools.partial(_scoring_needs, settings, len(routes))
    # Scores do not depend on the reward.
    sight = settings.task.model_dump(include={"observation", "birds_eye"})
    evaluation = plan_evaluation(
        steps_folder,
        settings,
        "paddock.studies.driving.evaluation:evaluate",
        {**trials, "task": sight, "film_s": settings.evaluation.film_s},
        needs_of(cost),
        model,
        references={"task.observation": settings.task.observation},
        after={"routes": routes},
        context=context,
    )
    context |= needs_of(cost._replace(observation_bytes=0)).as_context()
    if in_carla and settings.site.carla.addresses:  # They take turns on the user's server.
        context["wait_for"] = [str(evaluation.folder)]
    after = {"routes": routes}
    return [evaluation, Step.plan(steps_folder / "baselines", trials, after=after, context=context)]


def _sample_cost(settings: DrivingSettings, in_carla: bool) -> SampleCost:
    """The user's own observation is taken to be as large as the bird's-eye view."""
    cost, task, carla = _VECTOR_COST, settings.task, settings.site.carla
    if task.observation != "vector":
        cost = cost._replace(observation_bytes=_VIEW_CHANNELS * task.birds_eye.size_px**2)
    if in_carla:
        cost = cost._replace(simulation_s=CARLA_STEP_S)
    if in_carla and not carla.addresses:
        cost = cost._replace(server_mb=CARLA_MB, server_needs_gpu=carla.render)
    return cost


def _scoring_needs(settings: DrivingSettings, towns: int, cost: SampleCost) -> Needs:
    """For a slow driver, who takes five steps a metre."""
    wanted = settings.evaluation.routes
    steps = 5 * towns * wanted.files * wanted.count * wanted.length_m
    return Needs(
        memory_mb=1500 + 100 * towns + cost.server_mb,
        minutes=steps * cost.total_s / 60,
        cores=2 if cost.server_mb else 1,
        gpus=int(cost.server_needs_gpu),
    )


def _chunks(settings: DrivingSettings, towns: list[Step], in_carla: bool) -> list[ChunkSpec]:
    """The worlds are shared out evenly among the towns, in runs, and then cut into chunks."""
    pool = settings.pool
    stages = [str(towns[world * len(towns) // pool.envs].folder) for world in range(pool.envs)]
    common = {
        "autoreset_mode": "SameStep",
        "task": settings.task.plain(),
        "carla": settings.carla.plain() if in_carla else None,
        **settings.traffic.plain(),
    }
    return [
        ChunkSpec(
            factory="paddock.driving.env:DrivingVectorEnv",
            arguments={"town": stages[first : first + pool.chunk_size], **common},
            server=SERVE if in_carla else None,
        )
        for first in range(0, pool.envs, pool.chunk_size)
    ]
