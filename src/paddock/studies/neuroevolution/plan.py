"""The steps of a neuroevolution experiment: the evolution, and a test of its champion."""

import math
from pathlib import Path
from typing import Any

from paddock.algos.plan import require_wandb
from paddock.config.user_modules import source_files
from paddock.runtime.parallel.plan import parallel_context, parallel_needs
from paddock.store.needs import Needs
from paddock.studies.neuroevolution.settings import NeuroevolutionSettings, SearchSettings
from paddock.studies.study import Plan, Planner

# Guesses, as planning makes no environment: one from a physics engine.
_STEP_S, _EPISODE_STEPS = 2e-4, 500
_KNOWN_STEP_S = {"CartPole-v1": 3e-6}


def plan(steps_folder: Path, composed: dict[str, Any]) -> Plan:
    settings = NeuroevolutionSettings.parse(composed)
    site, evolution, scoring = settings.site, settings.evolution, settings.evaluation
    require_wandb(site.wandb)
    planner, plain = Planner(steps_folder, site), settings.plain()
    files = {"modules": source_files({"env.id": settings.env.id})}
    step_s = _KNOWN_STEP_S.get(settings.env.id, _STEP_S)
    episode_min = (settings.env.max_episode_steps or _EPISODE_STEPS) * step_s / 60

    chunks = math.ceil(settings.strategy.population / evolution.chunk_size)
    episodes = evolution.generations * settings.strategy.population * evolution.episodes
    evolve = planner.add(
        "evolve",
        {key: plain[key] for key in SearchSettings.model_fields},
        parallel_needs(site, chunks, episodes * episode_min),
        parallel_context(
            "paddock.studies.neuroevolution.evolution:evolve",
            "paddock.studies.neuroevolution.trials:make_worker",
            chunks,
        ),
        files=files,
    )
    env = plain["env"] | {"arguments": settings.env.arguments | scoring.arguments}
    planner.add(
        "evaluate",
        {"env": env, **scoring.model_dump(exclude={"arguments"})},
        Needs(memory_mb=1000, minutes=scoring.episodes * episode_min),
        {"evaluator": "paddock.studies.neuroevolution.evaluation:evaluate"},
        files=files,
        after={"evolve": [evolve]},
    )
    return Plan(settings, [], planner.own)
