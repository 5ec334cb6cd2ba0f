"""Hold the user's environment to Gymnasium's interface, and say in their terms what is wrong."""

import contextlib
import copy
import json
import math
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from paddock.envs.action_masks import ACTION_MASK, flat_mask, option_counts
from paddock.envs.settings import FALLBACK_STEPS, EnvSettings
from paddock.envs.spaces import describe_space
from paddock.errors import InputError, blaming, suggestion

CUT = "cut_at_default_limit"
"""In the last `info` of an environment that has no time limit of its own."""
DECLARED_SPACE = "declared_observation_space"
"""In its `metadata`: what was flattened, unless that holds a kind of space such as Text.

It is JSON, which also reaches the parent of an environment that has its own process.
"""
# The learner's and the evaluator's own names, and one that vector environments treat apart.
_RESERVED = ("return", "length", "count", "deviation", "episodes", "episodes_cut", "final_obs")
_NUMBERS = (int, float, np.number, np.bool_)


class Checked(gym.Wrapper):
    """Gives observations as a Box or a Dict of Boxes, and an `info` that processes can exchange.

    Whatever is not a Box is flattened into one, with Discrete parts as one-hot. The `info` has any
    action mask, and numbers as an episode ends. Entries named `reward_<term>`, as in Gymnasium's
    MuJoCo tasks, are summed.
    """

    def __init__(self, env: gym.Env, settings: EnvSettings, limit: int | None) -> None:
        super().__init__(env)
        self._name, self._limit = settings.id, limit
        self._is_dict = isinstance(env.observation_space, spaces.Dict)
        self._parts = _observed_parts(env.observation_space, settings)
        boxes = {key: _as_box(key, self._parts, self._name) for key in self._parts}
        self.observation_space = spaces.Dict(boxes) if self._is_dict else boxes[""]
        declared = spaces.Dict(self._parts) if self._is_dict else self._parts[""]
        if not all(isinstance(each, spaces.Box) for each in self._parts.values()):
            with contextlib.suppress(InputError):
                self.metadata = {
                    **env.metadata,
                    DECLARED_SPACE: json.dumps(describe_space(declared)),
                }
        self._options = option_counts(env.action_space) if settings.action_masks else []
        self._is_shown = _shown_places(self.observation_space, settings)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        self._steps, self._terms = 0, defaultdict[str, float](float)
        try:
            results = self.env.reset(seed=seed, options=options)
        except TypeError as error:
            if "reset() got an unexpected keyword" not in str(error):
                raise
            raise InputError(
                f"{self._name} must have reset(self, *, seed=None, options=None): {error}."
            ) from None
        if not (isinstance(results, tuple) and len(results) == 2 and isinstance(results[1], dict)):
            raise self._wrong("reset must return (observation, info)", results)
        return self._observation(results[0]), self._mask_in(results[1])

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        results = self.env.step(action)
        if not (isinstance(results, tuple | list) and len(results) == 5):
            expected = "step must return (observation, reward, terminated, truncated, info)"
            raise self._wrong(expected, results)
        observation, reward, terminated, truncated, info = results
        if type(reward) is not float:
            reward = self._number("the reward must be one number", reward)
        if not (type(terminated) is type(truncated) is bool):
            expected = "terminated and truncated must each be one bool"
            terminated, truncated = (bool(self._number(expected, e)) for e in results[2:4])
        if not isinstance(info, Mapping):
            raise self._wrong("the info must be a dict", info)
        numbers, observation = self._numbers_in(info), self._observation(observation)

        self._steps += 1
        is_cut = self._steps >= (self._limit or FALLBACK_STEPS)
        is_over = terminated or truncated or is_cut
        mask = self._mask_in(info, is_over)
        if not is_over:
            return observation, reward, False, False, mask
        if not self._limit:
            numbers[CUT] = float(not (terminated or truncated))
        last = copy.deepcopy(observation)  # The reset that follows may reuse the array.
        return last, reward, terminated, truncated or is_cut, numbers | self._terms | mask

    def _mask_in(self, info: Mapping[Any, Any], is_over: bool = False) -> dict[str, Any]:
        if not self._options or info.get(ACTION_MASK) is None:
            return {}
        with blaming(f"In {self._name}, unless you set env.action_masks=false"):
            return {
                ACTION_MASK: flat_mask(info[ACTION_MASK], self._options, may_forbid_all=is_over)
            }

    def _numbers_in(self, info: Mapping[Any, Any]) -> dict[str, float]:
        numbers = {}
        for key, value in info.items():
            if isinstance(value, np.ndarray) and value.size == 1:
                value = value.item()
            if not isinstance(value, _NUMBERS) or (key := str(key)).startswith("_"):
                continue
            if key.startswith("reward_"):
                self._terms[f"reward/{key.removeprefix('reward_')}"] += float(value)
            elif math.isfinite(value):
                numbers[f"info_{key}" if key in _RESERVED else key] = float(value)
        return numbers

    def _number(self, expected: str, value: Any) -> float:
        if (array := np.asarray(value)).size != 1 or array.dtype.kind not in "biuf":
            raise self._wrong(expected, value)
        return float(array.item())

    def _observation(self, given: Any) -> Any:
        observation = self._as_declared(given)
        if self._is_shown is None:
            return observation
        flat: Any = spaces.flatten(self.observation_space, observation)
        return spaces.unflatten(self.observation_space, np.where(self._is_shown, flat, 0))

    def _as_declared(self, given: Any) -> Any:
        if not self._is_dict:
            return self._part("", given)
        if not (isinstance(given, Mapping) and self._parts.keys() <= given.keys()):
            raise self._wrong(f"the observation is declared to have {list(self._parts)}", given)
        return {key: self._part(key, given[key]) for key in self._parts}

    def _part(self, key: str, given: Any) -> np.ndarray:
        space: Any = self._parts[key]
        try:
            if not isinstance(space, spaces.Box):
                return _flattened(space, given)
            array = np.asarray(given)
            if array.shape == space.shape and array.dtype == space.dtype:
                return array
            return _converted(space, array)
        except (ValueError, TypeError, IndexError, KeyError, AssertionError):
            what = f"the observation's '{key}'" if key else "the observation"
            raise self._wrong(f"{what} is declared as {space}", given) from None

    def _wrong(self, expected: str, given: Any) -> InputError:
        return InputError(f"In {self._name}, {expected}, but it gave {_described(given)}.")


def _observed_parts(space: spaces.Space, settings: EnvSettings) -> dict[str, spaces.Space]:
    if not isinstance(space, spaces.Dict):
        if settings.observe:
            raise InputError(f"Setting 'env.observe' needs a Dict, but {settings.id} has {space}.")
        return {"": space}
    for key in settings.observe:
        if key not in space.spaces:
            remedy = suggestion(key, space.spaces)
            raise InputError(f"Setting 'env.observe': {settings.id} has no '{key}'. {remedy}")
    return {key: part for key, part in space.items() if key in (settings.observe or space.spaces)}


def _shown_places(space: spaces.Space, settings: EnvSettings) -> np.ndarray | None:
    """None if `env.hide` hides nothing."""
    if not (hidden := settings.hidden):
        return None
    if max(hidden) >= (size := spaces.flatdim(space)):
        raise InputError(
            f"Setting 'env.hide' has {max(hidden)}, but the observation's places go from 0 to "
            f"{size - 1}."
        )
    return ~np.isin(np.arange(size), hidden)


def _has_fixed_size(space: spaces.Space) -> bool:
    try:
        return space.is_np_flattenable and bool(spaces.flatten_space(space))
    except NotImplementedError:  # A package's own kind of space.
        return False


def _as_box(key: str, parts: Mapping[str, spaces.Space], name: str) -> spaces.Space:
    if isinstance(space := parts[key], spaces.Box):
        return space
    if _has_fixed_size(space):
        return spaces.flatten_space(space)
    if not key:
        raise InputError(f"Observations must have a fixed size, but {name} has {space}.")
    usable = ",".join(each for each in parts if _has_fixed_size(parts[each]))
    raise InputError(
        f"In {name}, the observation's '{key}' is a {type(space).__name__}, which is no fixed "
        f"number of numbers. To leave it out, set env.observe=[{usable}]."
    )


def _flattened(space: spaces.Space, given: Any) -> Any:
    # One-hot would take a number below the first as counted from the end.
    if isinstance(space, spaces.Discrete) and not 0 <= given - space.start < space.n:
        raise ValueError
    return spaces.flatten(space, given)


def _converted(space: spaces.Box, array: np.ndarray) -> np.ndarray:
    """Only where nothing but precision is lost. Axes of one element may differ."""
    if [size for size in array.shape if size != 1] != [size for size in space.shape if size != 1]:
        raise ValueError
    converted = array.astype(space.dtype).reshape(space.shape)
    is_exact = array.dtype.kind in "biu" and np.array_equal(converted.ravel(), array.ravel())
    if not (is_exact or (converted.dtype.kind == "f" and array.dtype.kind in "biuf")):
        raise ValueError
    return converted


def _described(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"{value.dtype} of shape {value.shape}"
    if isinstance(value, tuple | list):
        return f"a {type(value).__name__} of {len(value)}"
    return f"a dict of {list(value)}" if isinstance(value, Mapping) else f"{value!r:.80}"
