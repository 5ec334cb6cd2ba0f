"""An observation as one row of bytes: numbers as float32, then images, then any action mask.

Shared memory, rollouts, replay buffers and copies to a GPU then handle one array for any space.
"""

import math
from typing import Any, Self

import numpy as np
from gymnasium import spaces

from paddock.envs.spaces import CRITIC_ONLY, build_space, describe_space
from paddock.errors import InputError

_FLOAT_BYTES = 4


def is_image(space: spaces.Space) -> bool:
    return isinstance(space, spaces.Box) and space.dtype == np.uint8 and len(space.shape) >= 2


class RowLayout:
    def __init__(self, space: spaces.Space, mask_size: int = 0) -> None:
        self.space, self.mask_size = space, mask_size
        self.is_dict = isinstance(space, spaces.Dict)
        parts = dict(space) if isinstance(space, spaces.Dict) else {"": space}
        if not all(isinstance(part, spaces.Box) for part in parts.values()):
            raise InputError(
                f"Observations must be Box or a Dict of Box, not {space}. "
                "Wrap the environment in gymnasium.wrappers.FlattenObservation."
            )
        self.shapes = {key: part.shape or () for key, part in parts.items()}
        """By entry. A space that is no Dict has the one entry ""."""
        images = sorted(key for key in parts if is_image(parts[key]) and key != CRITIC_ONLY)
        numbers = sorted(set(parts) - set(images), key=lambda key: (key == CRITIC_ONLY, key))
        self.number_slices, self.numbers = self._lay_out(numbers, 0)
        self.image_slices, end = self._lay_out(images, _FLOAT_BYTES * self.numbers)
        self.forbidden = slice(end, end + mask_size)
        """The action mask, inverted so that a row of zeros allows every action."""
        self.row_bytes = _FLOAT_BYTES * math.ceil(self.forbidden.stop / _FLOAT_BYTES)
        self.critic_only = math.prod(self.shapes.get(CRITIC_ONLY, (0,)))
        """How many numbers only the critics see. They come last."""
        public = {key: part for key, part in parts.items() if key != CRITIC_ONLY}
        self.public_space = spaces.Dict(public) if self.is_dict else space

    def _lay_out(self, keys: list[str], end: int) -> tuple[dict[str, slice], int]:
        slices = {key: slice(end, end := end + math.prod(self.shapes[key])) for key in keys}
        return slices, end

    def describe(self) -> list[Any]:
        return [describe_space(self.space), self.mask_size]

    @classmethod
    def from_description(cls, description: list[Any]) -> Self:
        return cls(build_space(description[0]), description[1])

    def pack(
        self, observations: Any, action_masks: np.ndarray | None = None, out: Any = None
    ) -> np.ndarray:
        """A batch of observations as one row each."""
        parts = observations if self.is_dict else {"": observations}
        count = len(parts[next(iter(self.shapes))])
        rows = np.zeros((count, self.row_bytes), np.uint8) if out is None else out
        for key, target in self._views(rows).items():
            target[:] = np.reshape(parts[key], target.shape)  # NumPy skips what is already there.
        if self.mask_size:
            rows[:, self.forbidden] = False if action_masks is None else ~action_masks
        return rows

    def unpack(self, rows: np.ndarray) -> Any:
        """The observations, as views of `rows`."""
        parts = self._views(rows)
        return parts if self.is_dict else parts[""]

    def _views(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        numbers = rows[:, : _FLOAT_BYTES * self.numbers].view(np.float32)
        flat = {key: numbers[:, at] for key, at in self.number_slices.items()}
        flat |= {key: rows[:, at] for key, at in self.image_slices.items()}
        return {key: part.reshape(len(rows), *self.shapes[key]) for key, part in flat.items()}
