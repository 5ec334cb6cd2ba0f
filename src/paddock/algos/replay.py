"""SAC's replay buffer. Each observation is stored once, with its images as bytes.

A row holds a state and the step that led to it, and is never changed. So full blocks of rows go to
disk once each, and a checkpoint costs only what is new since the last.
"""

import math
from collections import deque
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from paddock.files import remove_partial_files
from paddock.runtime import heartbeat
from paddock.training.checkpoints import Unreadable, load_checkpoint, save_checkpoint

_BLOCK_BYTES = 2**23
_NONE = -1


class Transitions(NamedTuple):
    inputs: np.ndarray
    raw_actions: np.ndarray
    rewards: np.ndarray
    """Discounted, over one or more steps."""
    next_inputs: np.ndarray
    next_weights: np.ndarray
    """The discount after those steps, or zero if the episode terminated."""


class Replay:
    """Rows are numbered from the start of training. The latest `capacity` can be sampled."""

    def __init__(
        self, capacity: int, spare: int, envs: int, row_bytes: int, raw_action: np.ndarray
    ) -> None:
        """A `mark` can still be saved after `spare` more rows have been added.

        `raw_action` is an example, which gives the type and shape of all.
        """
        self._row = np.dtype(
            [
                ("inputs", np.uint8, (row_bytes,)),
                ("raw_action", raw_action.dtype, raw_action.shape),
                ("reward", np.float32),
                ("terminated", bool),
                ("before", np.int64),  # _NONE at the start of an episode.
            ]
        )
        self._capacity = capacity
        self._block = max(min(_BLOCK_BYTES // self._row.itemsize, capacity // 8), 1)
        self._size = self._block * (math.ceil((capacity + spare) / self._block) + 1)
        self.nbytes = self._size * (self._row.itemsize + 8)
        self._count, self._latest = 0, np.full(envs, _NONE)
        self._blocks_saved, self._first_blocks = 0, deque[int]()

    def allocate(self) -> None:
        self._rows = np.zeros(self._size, self._row)
        self._after = np.zeros(self._size, np.int64)

    def begin_episodes(self, envs: np.ndarray, inputs: np.ndarray) -> None:
        self._latest[envs] = _NONE
        self._append(envs, inputs=inputs, terminated=False)

    def add_step(
        self,
        raw_actions: np.ndarray,
        rewards: np.ndarray,
        inputs: np.ndarray,
        terminated: np.ndarray,
    ) -> None:
        """Add a step of every environment. Where an episode ended, `inputs` is its last state."""
        envs = np.arange(len(self._latest))
        self._append(
            envs, inputs=inputs, raw_action=raw_actions, reward=rewards, terminated=terminated
        )

    def _append(self, envs: np.ndarray, **fields: Any) -> None:
        numbers, before = self._count + np.arange(len(envs)), self._latest[envs]
        slots = numbers % self._size
        for name, values in {**fields, "before": before}.items():
            self._rows[name][slots] = values
        self._after[slots] = _NONE
        self._link(before, numbers)
        self._latest[envs], self._count = numbers, self._count + len(envs)

    def _link(self, before: np.ndarray, numbers: np.ndarray) -> None:
        known = before >= self._oldest(self._count)
        self._after[before[known] % self._size] = numbers[known]

    def _oldest(self, count: int) -> int:
        return max(count - self._capacity, 0)

    def sample(
        self, rng: np.random.Generator, count: int, steps: int, discount: float
    ) -> Transitions:
        """Uniformly sampled transitions of `steps` steps, or fewer at the end of an episode."""
        rows, size = self._rows, self._size
        starts, unusable = np.zeros(count, np.int64), np.ones(count, bool)
        while unusable.any():  # No step leads on from an episode's last state.
            starts[unusable] = (
                rng.integers(self._oldest(self._count), self._count, unusable.sum()) % size
            )
            unusable = self._after[starts] == _NONE
        ends, rewards, weights = starts, np.zeros(count, np.float32), np.ones(count, np.float32)
        for _ in range(steps):
            goes_on = (after := self._after[ends]) != _NONE
            ends = np.where(goes_on, after % size, ends)
            rewards += np.where(goes_on, weights * rows["reward"][ends], 0)
            weights[goes_on] *= discount
        raw_actions = rows["raw_action"][self._after[starts] % size]
        weights = weights * ~rows["terminated"][ends]
        inputs = rows["inputs"]
        return Transitions(inputs[starts], raw_actions, rewards, inputs[ends], weights)

    def mark(self) -> dict[str, Any]:
        """The buffer's present position, which `save` takes. No rows are copied."""
        return {"count": self._count, "latest": self._latest.tolist()}

    def save(self, folder: Path, mark: dict[str, Any]) -> dict[str, Any]:
        """Write the full blocks that `mark` needs. Returns the rest, for the checkpoint."""
        first, end = self._blocks_of(mark)
        remove_partial_files(folder)
        for block in range(max(first, self._blocks_saved), end):
            save_checkpoint(_block_file(folder, block), {"rows": self._bytes_of(block).clone()})
            heartbeat.beat()
        self._blocks_saved = end
        self._first_blocks.append(first)
        rest_bytes = (mark["count"] - end * self._block) * self._row.itemsize
        return {**mark, "rest": self._bytes_of(end)[:rest_bytes].clone()}

    def prune(self, folder: Path, checkpoints_kept: int) -> None:
        """Delete the blocks that none of the latest checkpoints needs."""
        if len(self._first_blocks) >= checkpoints_kept:
            needed = _block_file(folder, self._first_blocks.popleft())
            for path in folder.glob("*.pth"):
                if path.name < needed.name:
                    path.unlink()

    def restore(self, folder: Path, saved: dict[str, Any]) -> None:
        first, end = self._blocks_of(saved)
        for block in range(first, end):
            if not (path := _block_file(folder, block)).exists():
                raise Unreadable(f"{path} is missing.")
            self._bytes_of(block).copy_(load_checkpoint(path)["rows"])
            heartbeat.beat()
        self._bytes_of(end)[: len(saved["rest"])] = saved["rest"]
        self._count, self._latest, self._blocks_saved = (
            saved["count"],
            np.array(saved["latest"]),
            end,
        )
        numbers = np.arange(self._oldest(self._count), self._count)
        self._after[:] = _NONE
        self._link(self._rows["before"][numbers % self._size], numbers)

    def _blocks_of(self, mark: dict[str, Any]) -> tuple[int, int]:
        return self._oldest(mark["count"]) // self._block, mark["count"] // self._block

    def _bytes_of(self, block: int) -> torch.Tensor:
        first = block * self._block % self._size
        return torch.from_numpy(self._rows[first : first + self._block].view(np.uint8))


def _block_file(folder: Path, block: int) -> Path:
    return folder / f"{block:09d}.pth"
