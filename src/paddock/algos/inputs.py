"""An observation as one row of bytes: its numbers as float32, then its images as they are.

Rollouts, replay buffers and transfers to a GPU then handle one array, whatever the space.
"""

import math
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor

from paddock.envs.spaces import CRITIC_ONLY
from paddock.errors import InputError

_FLOAT_BYTES = 4


def is_image(space: spaces.Space) -> bool:
    return isinstance(space, spaces.Box) and space.dtype == np.uint8 and len(space.shape) >= 2


class InputLayout:
    def __init__(self, space: spaces.Space) -> None:
        self._is_dict = isinstance(space, spaces.Dict)
        parts = dict(space) if isinstance(space, spaces.Dict) else {"": space}
        if not all(isinstance(part, spaces.Box) for part in parts.values()):
            raise InputError(
                f"Observations must be Box or a Dict of Box, not {space}. "
                "Wrap the environment in gymnasium.wrappers.FlattenObservation."
            )
        self._shapes = {key: part.shape or () for key, part in parts.items()}
        images = sorted(key for key in parts if is_image(parts[key]) and key != CRITIC_ONLY)
        numbers = sorted(set(parts) - set(images), key=lambda key: (key == CRITIC_ONLY, key))
        self.number_slices, self.numbers = self._lay_out(numbers, 0)
        self._image_slices, end = self._lay_out(images, _FLOAT_BYTES * self.numbers)
        self.row_bytes = _FLOAT_BYTES * math.ceil(end / _FLOAT_BYTES)
        self.has_images = bool(images)
        self.critic_only = math.prod(self._shapes.get(CRITIC_ONLY, (0,)))
        """How many numbers only the critics see. They come last."""
        public = {key: part for key, part in parts.items() if key != CRITIC_ONLY}
        self.public_space = spaces.Dict(public) if self._is_dict else space

    def _lay_out(self, keys: list[str], end: int) -> tuple[dict[str, slice], int]:
        slices = {key: slice(end, end := end + math.prod(self._shapes[key])) for key in keys}
        return slices, end

    def pack(self, observations: Any, out: np.ndarray | None = None) -> np.ndarray:
        """A batch of observations as one row each."""
        parts = observations if self._is_dict else {"": observations}
        count = len(parts[next(iter(self._shapes))])
        rows = np.zeros((count, self.row_bytes), np.uint8) if out is None else out
        numbers = rows[:, : _FLOAT_BYTES * self.numbers].view(np.float32)
        for target, slices in ((numbers, self.number_slices), (rows, self._image_slices)):
            for key, at in slices.items():
                target[:, at] = np.reshape(parts[key], (count, -1))
        return rows

    def numbers_of(self, rows: Tensor) -> Tensor:
        return rows.view(torch.float32)[:, : self.numbers]

    def public_parts(self, rows: Tensor, numbers: Tensor) -> Any:
        """What the actor may see, shaped like the space. Images are floats from 0 to 1."""
        flat = {key: numbers[:, at] for key, at in self.number_slices.items()}
        flat |= {key: rows[:, at].float().mul_(1 / 255) for key, at in self._image_slices.items()}
        flat.pop(CRITIC_ONLY, None)
        parts = {key: part.reshape(len(rows), *self._shapes[key]) for key, part in flat.items()}
        return parts if self._is_dict else parts[""]
