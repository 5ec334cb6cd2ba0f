"""The steps of a Gymnasium experiment: training and evaluation."""

from pathlib import Path
from typing import Any

from paddock.algos.needs import SampleCost
from paddock.algos.plan import Validation, plan_evaluation, plan_training, stopping_rule
from paddock.config.calls import Call
from paddock.config.keying import for_step
from paddock.store.needs import Needs
from paddock.store.plans import Plan, Planner
from paddock.store.steps import Step
from paddock.studies.gymnasium.settings import GymnasiumSettings

# A guess, as planning makes no environment: a few hundred numbers, from a physics engine.
_COST, _EPISODE_MIN = SampleCost(observation_bytes=2000, simulation_s=2e-3), 0.07
_CLASSIC_COST, _CLASSIC_EPISODE_MIN = _COST._replace(simulation_s=5e-4), 0.007
_CLASSIC = ("CartPole-", "Pendulum-", "Acrobot-", "MountainCar")


def plan(steps_folder: Path, composed: dict[str, Any]) -> Plan:
    settings = GymnasiumSettings.parse(composed)
    planner, scoring = Planner(steps_folder, settings.site), settings.evaluation
    references = {"env.id": settings.env.id}
    is_classic = settings.env.id.startswith(_CLASSIC)
    cost, episode_min = (
        (_CLASSIC_COST, _CLASSIC_EPISODE_MIN) if is_classic else (_COST, _EPISODE_MIN)
    )
    model: Path | Call | tuple[Step, str]
    if isinstance(scoring.model, str):
        chunks, validation = "paddock.studies.gymnasium.chunks:chunks_of", None
        stopping = stopping_rule(scoring)
        if scoring.every_samples:
            read = {"every_samples": scoring.every_samples, "episodes": scoring.validation_episodes}
            validation = Validation(
                "paddock.studies.gymnasium.validation:validate", read | stopping
            )
        train = plan_training(
            planner, settings, ["env"], chunks, cost, references, validation=validation
        )
        model = train, scoring.model
    else:
        model = scoring.model
    plan_evaluation(
        planner,
        settings,
        "paddock.studies.gymnasium.evaluation:evaluate",
        {"env": for_step(settings.env), **for_step(scoring, include={"episodes", "seed"})},
        Needs(memory_mb=1500, minutes=scoring.episodes * episode_min),
        model,
        references,
    )
    return Plan(settings, [], planner.own)
