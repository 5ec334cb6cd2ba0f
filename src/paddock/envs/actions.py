"""Turn a policy's numbers into actions of a Gymnasium space."""

import copy
from collections.abc import Callable
from typing import Any, cast

import numpy as np
from gymnasium import spaces

from paddock.errors import InputError

MAPPING_VERSION = 2
"""Models store it. Version 1 took every bound literally, left a Gaussian's output unscaled, and
did not round for integer Boxes."""
_SMALLEST_STAND_IN_FOR_INFINITY = 1e9
Choices = spaces.MultiDiscrete | spaces.MultiBinary


def require_usable_actions(space: spaces.Space, name: str) -> None:
    if not isinstance(space, spaces.Box | spaces.Discrete | Choices):
        raise InputError(
            f"Actions must be Box, Discrete, MultiDiscrete or MultiBinary, but {name} has {space}. "
            "Wrap it in a gymnasium.ActionWrapper that takes one of those."
        )


class BoxActions:
    """A policy spreads its output from `low` to `high`. Without a bound, that range is 2 wide."""

    def __init__(self, space: spaces.Box, version: int = MAPPING_VERSION) -> None:
        self.space, self.version = space, version
        self.is_whole = version > 1 and space.dtype is not None and space.dtype.kind in "biu"
        kind: Any = np.float32 if space.dtype == np.float32 else np.float64
        low, high = space.low.astype(kind), space.high.astype(kind)
        self.has_low, self.has_high = space.bounded_below, space.bounded_above
        if version > 1:
            self.has_low, self.has_high = _is_a_bound(-low, -high), _is_a_bound(high, low)
        if self.is_whole:  # The first and last number get as wide a share as the others.
            low, high = low - 0.5, high + 0.5
        self.low = np.where(self.has_low, low, np.minimum(high - 2, -1))
        self.high = np.where(self.has_high, high, np.maximum(self.low + 2, 1))
        self.centre, is_usual = (self.low + self.high) / 2, (self.low == -1) & (self.high == 1)
        self.deviation = np.where(is_usual, self.high, (self.high - self.low) / 4)
        if version == 1:
            self.centre, self.deviation = np.zeros_like(self.low), np.ones_like(self.low)

    @property
    def is_bounded(self) -> bool:
        return bool(np.all(self.has_low & self.has_high))

    def from_shares(self, shares: np.ndarray) -> np.ndarray:
        """0 is `low` and 1 is `high`."""
        values = self.low + shares.reshape(-1, *self.space.shape) * (self.high - self.low)
        return self.fitted(values) if self.version > 1 else values

    def from_gaussian(self, values: np.ndarray) -> np.ndarray:
        """-2 is `low` and 2 is `high`, as more clipping would draw the mean towards the ends.

        The range from -1 to 1 is left as it is: published settings are tuned for that.
        """
        values = values.reshape(-1, *self.space.shape)
        if self.version == 1:
            return values.clip(self.space.low, self.space.high)
        return self.fitted(self.centre + values * self.deviation)

    def fitted(self, values: np.ndarray) -> np.ndarray:
        values = np.rint(values) if self.is_whole else values
        return values.clip(self.space.low, self.space.high).astype(self.space.dtype, copy=False)


def _is_a_bound(upper: np.ndarray, lower: np.ndarray) -> np.ndarray:
    """People write the largest float, or 1e10, for none. But 2.4e9 to 5e9 is a real range."""
    return (upper < _SMALLEST_STAND_IN_FOR_INFINITY) | (lower > upper / 1000)


class ChoiceActions:
    """Several choices at once, each among its own number of options."""

    def __init__(self, space: Choices) -> None:
        self._space, is_binary = space, isinstance(space, spaces.MultiBinary)
        self.sizes = np.ravel(np.full(space.shape, 2) if is_binary else space.nvec)  # type: ignore[union-attr]
        self._start = space.start if isinstance(space, spaces.MultiDiscrete) else 0

    def from_indices(self, indices: np.ndarray) -> np.ndarray:
        return (indices.reshape(-1, *self._space.shape) + self._start).astype(self._space.dtype)


def random_actions(space: spaces.Space, seed: int) -> Callable[..., Any]:
    """Gymnasium's `sample`, with a generator of its own, and no draw up to the largest float.

    It may be given a flat action mask.
    """
    if isinstance(space, spaces.Box) and not (box := BoxActions(space)).is_bounded:
        low, high = (
            np.where(box.has_low, box.low, -np.inf),
            np.where(box.has_high, box.high, np.inf),
        )
        wide = spaces.Box(low, high, space.shape, np.float64, seed)
        return lambda mask=None: box.fitted(wide.sample())
    (own := copy.deepcopy(space)).seed(seed)

    def sample(mask: np.ndarray | None = None) -> Any:
        if mask is None:
            return own.sample()
        if isinstance(own, spaces.Discrete):
            return own.sample(mask.astype(np.int8))
        choices = ChoiceActions(cast(Choices, own))
        scores = np.split(own.np_random.random(len(mask)) + mask, np.cumsum(choices.sizes[:-1]))
        return choices.from_indices(np.array([each.argmax() for each in scores]))[0]

    return sample
