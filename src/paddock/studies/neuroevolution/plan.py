"""The steps of a neuroevolution experiment: the evolution, and a test of its champion."""

import math
from pathlib import Path
from typing import Any

from paddock.algos.kinds import EVALUATE, Evaluation
from paddock.algos.plan import require_wandb
from paddock.config.keying import for_step
from paddock.config.user_modules import source_files
from paddock.runtime.parallel.plan import ParallelMap, parallel_needs
from paddock.store.needs import Needs
from paddock.store.plans import Kind, Plan, Planner
from paddock.studies.neuroevolution.settings import NeuroevolutionSettings, SearchSettings

# Guesses, as planning makes no environment: one from a physics engine.
_STEP_S, _EPISODE_STEPS = 2e-4, 500
_KNOWN_STEP_S = {"CartPole-v1": 3e-6}
EVOLVE = Kind("evolve", (), ("model_final.npz", "model_best.npz", "training.csv"), ParallelMap)


def plan(steps_folder: Path, composed: dict[str, Any]) -> Plan:
    settings = NeuroevolutionSettings.parse(composed)
    site, evolution, scoring = settings.site, settings.evolution, settings.evaluation
    require_wandb(site.wandb)
    planner = Planner(steps_folder, site)
    files = {"modules": source_files({"env.id": settings.env.id})}
    step_s = _KNOWN_STEP_S.get(settings.env.id, _STEP_S)
    episode_min = (settings.env.max_episode_steps or _EPISODE_STEPS) * step_s / 60

    chunks = math.ceil(settings.strategy.population / evolution.chunk_size)
    episodes = evolution.generations * settings.strategy.population * evolution.episodes
    evolve = planner.add(
        EVOLVE,
        for_step(settings, include=set(SearchSettings.model_fields)),
        parallel_needs(site, chunks, episodes * episode_min),
        ParallelMap(
            driver="paddock.studies.neuroevolution.evolution:evolve",
            make_worker="paddock.studies.neuroevolution.trials:make_worker",
            tasks=chunks,
        ),
        files=files,
        may_differ_in=("evolution.generations",),
    )
    env = for_step(settings.env) | {"arguments": settings.env.arguments | scoring.arguments}
    planner.add(
        EVALUATE,
        {"env": env, **for_step(scoring, exclude={"arguments"})},
        Needs(memory_mb=1000, minutes=scoring.episodes * episode_min),
        Evaluation(evaluator="paddock.studies.neuroevolution.evaluation:evaluate"),
        files=files,
        after={"evolve": [evolve]},
    )
    return Plan(settings, [], planner.own)
