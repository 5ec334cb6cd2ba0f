"""Play an evaluation's episodes."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np

from paddock.algos.evaluation import agent_to_evaluate
from paddock.runtime import heartbeat
from paddock.store.steps import Step

Policy = Callable[[Any], Any]


def policy_of(step: Step, env: gym.Env) -> Policy:
    agent = agent_to_evaluate(step, env.observation_space, env.action_space)

    def act(observation: Any) -> Any:
        if isinstance(observation, dict):
            return agent.act({key: np.asarray(part)[None] for key, part in observation.items()})[0]
        return agent.act(np.asarray(observation)[None])[0]

    return act


def play_episode(
    env: gym.Env, policy: Policy, seed: int, watch: Callable[[], None] = lambda: None
) -> dict[str, Any]:
    """`watch` is called before every step."""
    observation, _ = env.reset(seed=seed)
    env.action_space.seed(seed)
    total, steps, terminated, truncated = 0.0, 0, False, False
    while not (terminated or truncated):
        watch()
        observation, reward, terminated, truncated, _ = env.step(policy(observation))
        total, steps = total + float(reward), steps + 1
        heartbeat.beat()
    return {"return": total, "length": steps, "terminated": terminated}
