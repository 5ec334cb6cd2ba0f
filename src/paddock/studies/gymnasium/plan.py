"""The steps of a Gymnasium experiment: training and evaluation."""

from pathlib import Path
from typing import Any

from paddock.algos.needs import SampleCost
from paddock.algos.plan import Validation, plan_evaluation, plan_training
from paddock.config.calls import Call
from paddock.config.keying import for_step
from paddock.store.needs import Needs
from paddock.store.plans import Plan, Planner
from paddock.store.steps import Step
from paddock.studies.gymnasium.settings import GymnasiumSettings

# A guess, as planning makes no environment: a few hundred numbers, from a physics engine.
_COST = SampleCost(observation_bytes=2000, simulation_s=5e-4)


def plan(steps_folder: Path, composed: dict[str, Any]) -> Plan:
    settings = GymnasiumSettings.parse(composed)
    planner, scoring = Planner(steps_folder, settings.site), settings.evaluation
    references = {"env.id": settings.env.id}
    model: Path | Call | tuple[Step, str]
    if isinstance(scoring.model, str):
        chunks, validation = "paddock.studies.gymnasium.chunks:chunks_of", None
        if scoring.every_samples:
            read = {"every_samples": scoring.every_samples, "episodes": scoring.validation_episodes}
            validation = Validation("paddock.studies.gymnasium.validation:validate", read)
        train = plan_training(
            planner, settings, ["env"], chunks, _COST, references, validation=validation
        )
        model = train, scoring.model
    else:
        model = scoring.model
    plan_evaluation(
        planner,
        settings,
        "paddock.studies.gymnasium.evaluation:evaluate",
        {"env": for_step(settings.env), **for_step(scoring, include={"episodes", "seed"})},
        Needs(memory_mb=1500, minutes=scoring.episodes / 20),
        model,
        references,
    )
    return Plan(settings, [], planner.own)
