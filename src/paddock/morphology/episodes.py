"""Let a trained body act, without exploring."""

from collections.abc import Callable
from typing import Any

import numpy as np

from paddock.experiment.seeds import derive_seed
from paddock.experiment.steps import Step
from paddock.learners.agent import Agent
from paddock.morphology.records import Birth
from paddock.morphology.worlds.herd import Herd
from paddock.supervisor import pulse

Watcher = Callable[[Herd, np.ndarray], None]
"""Is called before each step, with a flag for each episode that is still running."""


def herd_arguments(step: Step, birth: Birth, envs: int) -> dict[str, Any]:
    """`step` is one of lifetimes, here and below."""
    rules = {key: step.settings["lifetime"][key] for key in ("max_episode_steps", "control_cost")}
    return {"genome": birth.genome.plain(), "world": step.settings["world"], "envs": envs, **rules}


def seed_of(step: Step, birth: Birth) -> int:
    settings = step.settings
    return derive_seed(settings["seed"], f"{birth.id} in {settings['world']}", settings["life"])


def evaluate(
    step: Step,
    birth: Birth,
    agent: Agent,
    watch: Watcher = lambda *_: None,
    seed: int | None = None,
) -> dict[str, np.ndarray]:
    """By measure, its value in each of the episodes. None of them was met in training."""
    episodes = step.settings["lifetime"]["evaluation_episodes"]
    herd, running = Herd(**herd_arguments(step, birth, episodes)), np.ones(episodes, bool)
    seed = derive_seed(seed_of(step, birth) if seed is None else seed, "evaluation")
    observations, _ = herd.reset(seed=seed)
    measures: dict[str, np.ndarray] = {}
    while running.any():
        watch(herd, running)
        observations, _, terminated, truncated, infos = herd.step(agent.act(observations))
        if (ending := running & (terminated | truncated)).any():
            for key, values in infos["final_info"].items():
                if not key.startswith("_"):
                    measures.setdefault(key, np.zeros(episodes))[ending] = values[ending]
            running &= ~ending
        pulse.beat()
    return measures | {"mass_kg": np.full(episodes, herd.model.body("head").subtreemass)}
