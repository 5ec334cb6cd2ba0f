"""The steps of a Gymnasium experiment: training and evaluation."""

import functools
from pathlib import Path
from typing import Any

from paddock.algos.needs import SampleCost
from paddock.algos.plan import plan_evaluation, plan_training
from paddock.envs.gymnasium_chunk import gymnasium_chunks
from paddock.store.needs import Needs
from paddock.studies.gymnasium.settings import GymnasiumSettings
from paddock.studies.study import Plan

# A guess, as planning makes no environment: a few hundred numbers, from a physics engine.
_COST = SampleCost(observation_bytes=2000, simulation_s=5e-4)


def plan(steps_folder: Path, composed: dict[str, Any]) -> Plan:
    settings = GymnasiumSettings.parse(composed)
    model, references = settings.evaluation.model, {"env.id": settings.env.id}
    evaluation_of = functools.partial(
        plan_evaluation,
        steps_folder,
        settings,
        "paddock.studies.gymnasium.evaluation:evaluate",
        {"env": settings.env.plain(), **settings.evaluation.model_dump(exclude={"model"})},
        Needs(memory_mb=1500, minutes=settings.evaluation.episodes / 20),
        references=references,
    )
    if isinstance(model, Path):
        return Plan(settings, [], [evaluation_of(model)])
    chunks = gymnasium_chunks(settings.env, settings.pool)
    train = plan_training(steps_folder, settings, ["env"], chunks, _COST, references)
    return Plan(settings, [], [train, evaluation_of((train, model))])
