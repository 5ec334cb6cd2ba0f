"""Let a trained body act, without exploring."""

from collections.abc import Callable
from typing import Any

import numpy as np

from paddock.algos.agent import Agent
from paddock.runtime import heartbeat
from paddock.seeds import derive_seed
from paddock.store.steps import Step
from paddock.studies.morphology.records import Birth
from paddock.studies.morphology.worlds.vector_env import BodyVectorEnv

Watcher = Callable[[BodyVectorEnv, np.ndarray], None]
"""Is called before each step, with a flag for each episode that is still running."""


def env_arguments(step: Step, birth: Birth, envs: int) -> dict[str, Any]:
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
    envs, running = BodyVectorEnv(**env_arguments(step, birth, episodes)), np.ones(episodes, bool)
    seed = derive_seed(seed_of(step, birth) if seed is None else seed, "evaluation")
    observations, _ = envs.reset(seed=seed)
    measures: dict[str, np.ndarray] = {}
    agent.reset()
    while running.any():
        watch(envs, running)
        observations, _, terminated, truncated, infos = envs.step(agent.act(observations))
        if (ending := running & (terminated | truncated)).any():
            for key, values in infos["final_info"].items():
                if not key.startswith("_"):
                    measures.setdefault(key, np.zeros(episodes))[ending] = values[ending]
            running &= ~ending
        heartbeat.beat()
    return measures | {"mass_kg": np.full(episodes, envs.model.body("head").subtreemass)}
