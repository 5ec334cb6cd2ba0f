"""The steps of a driving experiment: routes per town, training, baselines and evaluation."""

import functools
from pathlib import Path
from typing import Any

from paddock.algos.needs import SampleCost
from paddock.algos.plan import Validation, plan_evaluation, plan_training, stopping_rule
from paddock.config.calls import Call
from paddock.config.keying import for_step
from paddock.driving.carla.server import SERVE, require_carla
from paddock.driving.routes.plan import plan_routes
from paddock.driving.settings import DrivingSettings, trained_on
from paddock.errors import InputError
from paddock.store.needs import Needs
from paddock.store.plans import Kind, Plan, Planner
from paddock.store.steps import Step

TRAINING_TOWNS = ("Alder", "Birch", "Cedar", "Elm")
EVALUATION_TOWNS = ("Maple",)
_VECTOR_COSTS = {
    "vector": SampleCost(observation_bytes=400, simulation_s=1e-4),
    "wide_vector": SampleCost(observation_bytes=800, simulation_s=1e-4),
}
_VIEW_CHANNELS = 10
# Guesses, from the jobs that CaRL asks for. No real server has been measured.
CARLA_STEP_S, CARLA_MB = 0.2, 4000
NOT_REPEATABLE = "CARLA is not deterministic."
BASELINES: Kind[Any] = Kind("baselines", ("routes",), ("expert_records.json", "blind_records.json"))


def plan(steps_folder: Path, composed: dict[str, Any]) -> Plan:
    settings = DrivingSettings.parse(composed)
    scoring = settings.evaluation
    _require_embedded_for_its_settings(settings)
    has_scenarios = (scoring.traffic or settings.traffic).scenarios
    downloads, routes = plan_routes(
        "evaluation.towns",
        scoring.towns,
        scoring.routes,
        settings.site,
        EVALUATION_TOWNS,
        simulator=(scoring.simulator or settings.simulator) if has_scenarios else None,
        is_test=True,
    )
    planner, shared = Planner(steps_folder, settings.site), [*downloads, *routes]
    model: Path | Call | tuple[Step, str]
    if isinstance(scoring.model, str):
        train, before = _training(planner, settings, routes)
        shared, model = [*before, *shared], (train, scoring.model)
    else:
        model = scoring.model
    _plan_scoring(planner, settings, routes, model)
    return Plan(settings, shared, planner.own)


def _require_embedded_for_its_settings(settings: DrivingSettings) -> None:
    scoring = settings.evaluation
    uses = [(scoring.simulator or settings.simulator, scoring.traffic or settings.traffic)]
    if isinstance(scoring.model, str):
        uses.append((settings.simulator, settings.traffic))
        if settings.simulator == "carla" and settings.car.randomise:
            raise InputError("Setting 'car.randomise' needs the embedded simulator. Set it to 0.")
    if any(name == "carla" and traffic.background != "ambient" for name, traffic in uses):
        raise InputError(
            "Setting 'traffic.background': in CARLA, paddock has only the ambient traffic. "
            "Set it, or evaluation.traffic.background, to ambient."
        )


def _training(
    planner: Planner, settings: DrivingSettings, test_routes: list[Step]
) -> tuple[Step, list[Step]]:
    """The training step, and those that make its routes."""
    in_carla, task, given = settings.simulator == "carla", settings.task, settings.training
    every_samples = settings.evaluation.every_samples
    if in_carla:
        require_carla(settings.site, settings.carla.servers + bool(every_samples))
    downloads, routes = plan_routes(
        "training.towns",
        given.towns,
        given.routes,
        settings.site,
        TRAINING_TOWNS,
        simulator=settings.simulator,
    )
    if settings.pool.envs < len(routes):
        raise InputError(
            f"Setting '{'carla.servers' if in_carla else 'pool.envs'}' is {settings.pool.envs}, "
            f"too few for one in each of the {len(routes)} training towns."
        )
    references = {"task.observation": task.observation.name, "task.reward": task.reward.name}
    references |= {f"task.reward_terms.{key}": each.name for key, each in task.reward_terms.items()}
    after, validation, stopping = {"routes": routes}, None, stopping_rule(settings.evaluation)
    if every_samples:
        further, after["validation_routes"] = _validation_routes(settings, routes, test_routes)
        downloads += further
        function = "paddock.studies.driving.validation:validate"
        rules = for_step(settings.evaluation, include={"rules"})
        validation = Validation(function, {"every_samples": every_samples, **stopping, **rules})
    train = plan_training(
        planner,
        settings,
        ["traffic", "task", "car", *["carla"] * in_carla],
        "paddock.studies.driving.chunks:chunks_of",
        _sample_cost(settings, in_carla),
        references,
        after=after,
        validation=validation,
        wait_for=test_routes,
        not_repeatable=NOT_REPEATABLE if in_carla else None,
        trained_on=trained_on(settings.car.model, task),
    )
    return train, [*downloads, *(step for steps in after.values() for step in steps)]


def _validation_routes(
    settings: DrivingSettings, training: list[Step], test: list[Step]
) -> tuple[list[Step], list[Step]]:
    """Their downloads, and a step for each town."""
    scoring, towns = settings.evaluation, [step.settings["town"] for step in training]
    key, wanted = "evaluation.validation_towns", scoring.validation_routes
    downloads, routes = plan_routes(
        key, scoring.validation_towns, wanted, settings.site, towns, simulator=settings.simulator
    )

    def source_of(step: Step) -> tuple[object, ...]:
        """With the same seed, one set of random routes would begin as the other does."""
        files = [step.hashes[role] for role in sorted(step.hashes)]
        is_published = "route_file" in step.after
        return (
            step.settings["town"],
            files,
            is_published,
            step.settings.get("random", {}).get("seed"),
        )

    for purpose, others in {"training": training, "the test": test}.items():
        for step in routes:
            if source_of(step) in map(source_of, others):
                raise InputError(
                    f"Setting 'evaluation.validation_routes': in {step.settings['town']}, they are "
                    f"those of {purpose}. Give them another seed, file or town."
                )
    return downloads, routes


def _plan_scoring(
    planner: Planner,
    settings: DrivingSettings,
    routes: list[Step],
    model: Path | Call | tuple[Step, str],
) -> None:
    """The evaluation and the baselines."""
    in_carla = (settings.evaluation.simulator or settings.simulator) == "carla"
    trials: dict[str, Any] = {
        "seed": settings.evaluation.seed,
        "traffic": for_step(settings.evaluation.traffic or settings.traffic),
        **for_step(settings.evaluation, include={"rules"}),
    }
    if (car := settings.evaluation.car or settings.car.model) != "generic":
        trials["car"] = {"model": car}
    fields: dict[str, Any] = {"after": {"routes": routes}}
    if in_carla:
        require_carla(settings.site, servers=1)
        trials["carla"] = {"ticks_per_step": settings.carla.ticks_per_step}
        fields |= {"server": SERVE, "not_repeatable": NOT_REPEATABLE}
    cost = _sample_cost(settings, in_carla)
    needs_of = functools.partial(_scoring_needs, settings, len(routes))
    # Scores do not depend on the reward.
    sight = for_step(settings.task, include={"observation", "birds_eye"})
    leeway = {"allows_other_car": True} if settings.evaluation.car else {}
    evaluation = plan_evaluation(
        planner,
        settings,
        "paddock.studies.driving.evaluation:evaluate",
        {**trials, **leeway, "task": sight, "film_s": settings.evaluation.film_s},
        needs_of(cost),
        model,
        references={"task.observation": settings.task.observation.name},
        **fields,
    )
    takes_turns = in_carla and settings.site.carla.addresses  # On the user's one server.
    needs = needs_of(cost._replace(observation_bytes=0))
    planner.add(BASELINES, trials, needs, wait_for=[evaluation] if takes_turns else [], **fields)


def _sample_cost(settings: DrivingSettings, in_carla: bool) -> SampleCost:
    """The user's own observation is taken to be as large as the bird's-eye view."""
    task, carla = settings.task, settings.site.carla
    view = SampleCost(
        observation_bytes=_VIEW_CHANNELS * task.birds_eye.size_px**2, simulation_s=1e-4
    )
    cost = _VECTOR_COSTS.get(task.observation.name, view)
    if in_carla:
        cost = cost._replace(simulation_s=CARLA_STEP_S)
    if in_carla and not carla.addresses:
        cost = cost._replace(server_mb=CARLA_MB, server_needs_gpu=carla.render)
    return cost


def _scoring_needs(settings: DrivingSettings, towns: int, cost: SampleCost) -> Needs:
    """For a slow driver, who takes five steps a metre."""
    wanted = settings.evaluation.routes
    steps = 5 * towns * wanted.files * wanted.count * wanted.length_m
    if wanted.per_scenario_type:
        from paddock.driving.routes.scenarios.catalogue import types_named  # SciPy is slow to load.

        steps *= len(types_named(wanted.scenario_types))
    return Needs(
        memory_mb=1500 + 100 * towns + cost.server_mb,
        minutes=steps * cost.total_s / 60,
        cores=2 if cost.server_mb else 1,
        gpus=int(cost.server_needs_gpu),
    )
