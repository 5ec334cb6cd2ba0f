"""Make the user's Gymnasium environment, in a form that the pool and the learners take."""

import copy
import inspect
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.wrappers import (
    NormalizeObservation,
    NormalizeReward,
    TimeLimit,
    TransformObservation,
)

from paddock.config.factories import resolve
from paddock.envs.settings import EnvSettings
from paddock.errors import InputError

# Without any limit, a policy that stands still would make an evaluation last for ever.
FALLBACK_STEPS = 10_000
# Their statistics are in no checkpoint, so evaluation would see other inputs and false returns.
_STATEFUL_WRAPPERS = {
    NormalizeObservation: "algo.network.normalise_inputs",
    NormalizeReward: "algo.normalise_rewards",
}


def make_env(settings: EnvSettings, render_mode: str | None = None) -> gym.Env:
    return adapted(construct(settings, render_mode), settings)


def construct(settings: EnvSettings, render_mode: str | None = None) -> Any:
    """Whatever `settings.id` makes."""
    arguments = {**settings.arguments, **({"render_mode": render_mode} if render_mode else {})}
    module, _, name = settings.id.rpartition(":")
    if module:
        resolve(module)  # Importing it may register the name.
    if module and name not in gym.registry and all(map(str.isidentifier, name.split("."))):
        return _from_factory(settings.id, arguments)
    try:
        return gym.make(settings.id, **arguments)  # type: ignore[arg-type]
    except (gym.error.Error, ImportError, TypeError) as error:
        raise InputError(f"Setting 'env': cannot make {settings.id}. {error}") from error


def adapted(env: Any, settings: EnvSettings) -> gym.Env:
    if not isinstance(env, gym.Env):
        raise InputError(f"Setting 'env.id': {settings.id} must make a gymnasium.Env, not {env!r}.")
    wrappers = list(_wrappers_of(env))
    for kind, setting in _STATEFUL_WRAPPERS.items():
        if any(isinstance(each, kind) for each in wrappers):
            raise InputError(
                f"{settings.id} uses {kind.__name__}, whose statistics would not reach the "
                f"evaluation. Remove it. PPO and SAC have {setting} instead."
            )
    limits = [each for each in wrappers if isinstance(each, TimeLimit)]
    for limit in limits:
        limit._max_episode_steps = settings.max_episode_steps or limit._max_episode_steps
    if not limits:
        env = TimeLimit(env, settings.max_episode_steps or FALLBACK_STEPS)
    if not isinstance(env.action_space, spaces.Box | spaces.Discrete):
        raise InputError(
            f"Actions must be Box or Discrete, but {settings.id} has {env.action_space}."
        )
    return _Summarised(_with_box_observations(env))


def _wrappers_of(env: gym.Env) -> Iterator[gym.Wrapper]:
    while isinstance(env, gym.Wrapper):
        yield env
        env = env.env


def _from_factory(reference: str, arguments: dict[str, Any]) -> Any:
    factory = resolve(reference)
    try:
        inspect.signature(factory).bind(**arguments)
    except TypeError as error:
        if "render_mode" in str(error) and "render_mode" in arguments:
            raise InputError(
                f"To record a video, {reference} must take render_mode='rgb_array'."
            ) from None
        raise InputError(f"Setting 'env.arguments' does not suit {reference}: {error}.") from None
    return factory(**arguments)


def _with_box_observations(env: gym.Env) -> gym.Env:
    """Whatever is not a Box is flattened into one, with Discrete parts as one-hot."""
    space = env.observation_space
    parts = dict(space) if isinstance(space, spaces.Dict) else {"": space}
    if all(isinstance(part, spaces.Box) for part in parts.values()):
        return env
    if not space.is_np_flattenable:
        raise InputError(f"Observations must have a fixed size, but they are {space}.")

    def flat_space(part: spaces.Space) -> spaces.Space:
        return part if isinstance(part, spaces.Box) else spaces.flatten_space(part)

    def flat(part: spaces.Space, value: Any) -> Any:
        return value if isinstance(part, spaces.Box) else spaces.flatten(part, value)

    if not isinstance(space, spaces.Dict):
        return TransformObservation(env, lambda value: flat(space, value), flat_space(space))
    return TransformObservation(
        env,
        lambda values: {key: flat(part, values[key]) for key, part in parts.items()},
        spaces.Dict({key: flat_space(part) for key, part in parts.items()}),
    )


class _Summarised(gym.Wrapper):
    """Gives an `info` only as an episode ends, and only plain values, which can be sent and logged.

    Entries named `reward_<term>`, as in Gymnasium's MuJoCo tasks, are summed over the episode.
    """

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        self._terms: defaultdict[str, float] = defaultdict(float)
        return self.env.reset(seed=seed, options=options)[0], {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        summary = {}
        for key, value in info.items():
            if isinstance(value, int | float | np.number | np.bool_):
                if str(key).startswith("reward_"):
                    self._terms[f"reward/{key.removeprefix('reward_')}"] += float(value)
                elif key not in ("return", "length", "count"):  # Those are the learner's own.
                    summary[str(key)] = float(value)
        if not (terminated or truncated):
            return observation, float(reward), False, False, {}
        last = copy.deepcopy(observation)  # The reset that follows may reuse the array.
        return last, float(reward), bool(terminated), bool(truncated), summary | self._terms
