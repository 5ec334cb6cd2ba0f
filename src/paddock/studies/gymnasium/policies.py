"""What can play an episode: a trained agent, the user's own policy, or random actions."""

import contextlib
import copy
import inspect
import json
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from paddock.algos.agent import Agent
from paddock.algos.evaluation import agent_to_evaluate
from paddock.envs.action_masks import ACTION_MASK
from paddock.envs.actions import BoxActions, random_actions
from paddock.envs.checks import DECLARED_SPACE
from paddock.envs.spaces import CRITIC_ONLY, build_space
from paddock.errors import InputError
from paddock.seeds import derive_seed
from paddock.store.steps import Step
from paddock.studies.own_policy import OwnPolicy

Policy = Callable[[Any, np.ndarray | None], Any]
"""Takes an observation, and its action mask if it has one."""
PolicyForEpisode = Callable[[int], Policy]
"""Takes the episode's seed."""


def policy_to_evaluate(step: Step, env: gym.Env) -> PolicyForEpisode:
    if "policy" in step.settings:
        return _own_policy(step, env)
    return trained_policy(agent_to_evaluate(step, env.observation_space, env.action_space))


def trained_policy(agent: Agent) -> PolicyForEpisode:
    def for_episode(_: int) -> Policy:
        agent.reset()
        return agent.act

    return for_episode


def random_policy(env: gym.Env) -> PolicyForEpisode:
    def for_episode(seed: int) -> Policy:
        # With the episode's own seed, the actions would repeat the environment's draws.
        sample = random_actions(env.action_space, derive_seed(seed, "random actions"))
        return lambda _, mask: sample(mask)

    return for_episode


def _own_policy(step: Step, env: gym.Env) -> PolicyForEpisode:
    """It sees observations as the environment declares them, and not flattened."""
    described = env.metadata.get(DECLARED_SPACE)
    space = build_space(json.loads(described)) if described else env.observation_space
    if isinstance(space, spaces.Dict):
        space = spaces.Dict([(key, part) for key, part in space.items() if key != CRITIC_ONLY])
    own = OwnPolicy(step, space, copy.deepcopy(env.action_space))

    def for_episode(seed: int) -> Policy:
        policy, generators = own.begin_episode(seed)
        takes_mask = ACTION_MASK in inspect.signature(getattr(policy, "forward", policy)).parameters

        def act(observation: Any, mask: np.ndarray | None) -> Any:
            with generators:
                action = policy(
                    _as_declared(space, observation), **{ACTION_MASK: mask} if takes_mask else {}
                )
            return _in_space(env.action_space, action, own.name)

        return act

    return for_episode


def _as_declared(space: spaces.Space, observation: Any) -> Any:
    if isinstance(space, spaces.Dict) and isinstance(observation, dict):
        return {key: _as_declared(part, observation[key]) for key, part in space.items()}
    return observation if isinstance(space, spaces.Box) else spaces.unflatten(space, observation)


def _in_space(space: spaces.Space, given: Any, name: str) -> Any:
    """A Box's actions are clipped to it, as a trained policy's are."""
    with contextlib.suppress(ValueError, TypeError):
        action = np.asarray_chkfinite(given, float).reshape(space.shape or ())
        if isinstance(space, spaces.Box):
            return BoxActions(space).fitted(action)
        if (whole := action.astype(space.dtype)[()]) in space and (whole == action).all():
            return whole
    raise InputError(
        f"The policy of {name} must give an action of {space}, but gave {given!r:.80}."
    )
