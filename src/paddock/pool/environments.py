"""Make the user's Gymnasium environment, in a form that the pool and the learners take."""

import inspect
from collections import defaultdict
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.wrappers import TimeLimit, TransformObservation

from paddock.experiment.errors import InputError
from paddock.experiment.factories import make_users_code_importable, resolve
from paddock.pool.settings import EnvSettings

# Without any limit, a policy that stands still would make an evaluation last for ever.
_FALLBACK_STEPS = 10_000


def make_env(settings: EnvSettings, **more_arguments: Any) -> gym.Env:
    arguments, limit = {**settings.arguments, **more_arguments}, settings.max_episode_steps
    module, _, name = settings.id.rpartition(":")
    if module and all(part.isidentifier() for part in name.split(".")):
        env = _from_factory(settings.id, arguments)
        if limit:
            env = TimeLimit(env, limit)
    else:
        make_users_code_importable()
        try:
            env = gym.make(settings.id, max_episode_steps=limit, **arguments)
        except (gym.error.Error, ImportError, TypeError) as error:
            raise InputError(f"Setting 'env': cannot make {settings.id}. {error}") from error
    if not (limit or (env.spec and env.spec.max_episode_steps)):
        env = TimeLimit(env, _FALLBACK_STEPS)
    return _Summarised(_with_box_observations(env))


def _from_factory(reference: str, arguments: dict[str, Any]) -> gym.Env:
    factory = resolve(reference)
    try:
        inspect.signature(factory).bind(**arguments)
    except TypeError as error:
        raise InputError(f"Setting 'env.arguments' does not suit {reference}: {error}.") from None
    if not isinstance(env := factory(**arguments), gym.Env):
        raise InputError(f"Setting 'env.id': {reference} must make a gymnasium.Env, not {env!r}.")
    return env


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
        summary = summary | self._terms if terminated or truncated else {}
        return observation, float(reward), bool(terminated), bool(truncated), summary
