"""What all networks of a population have in common, and how they meet their environment."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from gymnasium import spaces

from paddock.envs.actions import MAPPING_VERSION, BoxActions, ChoiceActions, Choices
from paddock.envs.spaces import CRITIC_ONLY, build_space, describe_space
from paddock.errors import InputError

Genes = dict[str, np.ndarray]
"""One network: its `weights`, or the `nodes` and `links` of a graph."""


@dataclass(frozen=True)
class Design:
    observation_space: spaces.Space
    action_space: spaces.Space
    """Both are of one agent."""
    hidden_inputs: tuple[int, ...] = ()
    hidden_sizes: tuple[int, ...] | None = None
    """None for NEAT's graphs."""
    recurrent: bool = False
    action_mapping: int = MAPPING_VERSION

    def __post_init__(self) -> None:
        if max(self.hidden_inputs, default=-1) >= self.inputs:
            raise InputError(
                f"Setting 'env.hide' has {max(self.hidden_inputs)}, but the observation's places "
                f"are 0 to {self.inputs - 1}."
            )

    @cached_property
    def _sizes(self) -> dict[str, int]:
        space = self.observation_space
        parts = dict(space) if isinstance(space, spaces.Dict) else {"": space}
        return {key: math.prod(parts[key].shape or ()) for key in sorted({*parts} - {CRITIC_ONLY})}

    @cached_property
    def inputs(self) -> int:
        return sum(self._sizes.values())

    @cached_property
    def outputs(self) -> int:
        space = self.action_space
        if isinstance(space, Choices):
            return int(self._choices.sizes.sum())
        return int(space.n) if isinstance(space, spaces.Discrete) else math.prod(space.shape or ())

    @cached_property
    def is_discrete(self) -> bool:
        return not isinstance(self.action_space, spaces.Box)

    def flatten(self, observations: Any) -> np.ndarray:
        """One observation or many, as a new row for each."""
        parts = observations if isinstance(observations, dict) else {"": observations}
        columns = [np.asarray(parts[key]).reshape(-1, size) for key, size in self._sizes.items()]
        rows = np.concatenate(columns, axis=1, dtype=np.float32)
        for place in self.hidden_inputs:
            rows[:, place] = 0
        return rows

    def actions_of(self, outputs: np.ndarray) -> np.ndarray:
        """The largest output of each choice, or else -1 to 1 stretched over the action's bounds."""
        space: Any = self.action_space
        if isinstance(space, spaces.Discrete):
            return outputs.argmax(axis=1) + space.start
        if self.is_discrete:
            by_choice = np.split(outputs, self._choices.sizes.cumsum()[:-1], axis=1)
            return self._choices.from_indices(np.stack([e.argmax(axis=1) for e in by_choice], 1))
        # Unlike clip, this gives a number for NaN, which a loop in a graph can overflow to.
        actions = self._box.from_shares((np.fmin(np.fmax(outputs, -1), 1) + 1) / 2)
        return np.minimum(actions, self._box.high).astype(space.dtype)

    @cached_property
    def _box(self) -> BoxActions:
        assert isinstance(self.action_space, spaces.Box)
        return BoxActions(self.action_space, self.action_mapping)

    @cached_property
    def _choices(self) -> ChoiceActions:
        assert isinstance(self.action_space, Choices)
        return ChoiceActions(self.action_space)

    def plain(self) -> dict[str, Any]:
        return {
            "observation_space": describe_space(self.observation_space),
            "action_space": describe_space(self.action_space),
            "hidden_inputs": self.hidden_inputs,
            "hidden_sizes": self.hidden_sizes,
            "recurrent": self.recurrent,
            "action_mapping": self.action_mapping,
        }

    @classmethod
    def from_plain(cls, plain: Mapping[str, Any]) -> Self:
        sizes = plain["hidden_sizes"]
        return cls(
            build_space(plain["observation_space"]),
            build_space(plain["action_space"]),
            tuple(plain["hidden_inputs"]),
            None if sizes is None else tuple(sizes),
            plain["recurrent"],
            plain.get("action_mapping", 1),
        )
