"""A replay buffer. Each observation is stored once, with its images as bytes.

A row holds a state and the step that led to it, and is never changed. The rows are on the GPU if
they fit. Their links stay on the host, so that sampling never waits for the GPU.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from paddock.algos.learner import Learner, planned_samples
from paddock.algos.memory import fits_on_gpu, require_room
from paddock.algos.vector_env import Transition
from paddock.errors import InputError

NONE = -1


class Samples(NamedTuple):
    observations: Tensor
    actions: Tensor
    rewards: Tensor
    """Discounted, if they are of several steps."""
    next_observations: Tensor
    discounts: Tensor
    """The factor on the value of `next_observations`. It is zero if the episode terminated."""


class ReplayBuffer:
    """Rows are numbered from the start of training. The latest `capacity` can be sampled."""

    def __init__(self, learner: Learner, capacity: int) -> None:
        """`capacity` counts states, and is shared among the ranks."""
        envs, ranks, settings = learner.envs, learner.ranks, learner.settings
        self._device, self._discount = learner.device, settings.discount
        if (capacity := int(capacity) // ranks.count) < 4 * envs.num_envs:
            raise InputError(
                f"A replay buffer needs 4 states for each of {envs.num_envs} environments."
            )
        # An episode's first state takes a row too, so a step adds at most two.
        most_rows = 2 * planned_samples(learner) // ranks.count + envs.num_envs
        self.capacity = min(capacity, most_rows)
        self.size = (
            self.capacity + self.capacity // 8 + 2 * (settings.rollout_steps + 1) * envs.num_envs
        )
        """The spare rows let a checkpoint be written after the buffer has moved on."""

        action = envs.example_action.numpy(force=True)
        self.row_type = np.dtype(
            [
                ("inputs", np.uint8, (learner.agent.layout.row_bytes,)),
                ("raw_action", action.dtype, action.shape),
                ("reward", np.float32),
                ("terminated", bool),
                ("before", np.int64),
            ]
        )
        size_bytes = self.size * (self.row_type.itemsize + 8)
        require_room(ranks, {"the replay buffer (lower algo.buffer_size)": size_bytes}, {})
        self._home = self._device if fits_on_gpu(ranks, size_bytes) else torch.device("cpu")
        blank = np.zeros(0, self.row_type)
        self._columns = {
            name: torch.from_numpy(blank[name].copy()).new_empty(
                (self.size, *blank[name].shape[1:]), device=self._home
            )
            for name in ("inputs", "raw_action", "reward", "terminated")
        }
        self._before, self._after = np.zeros(self.size, np.int64), np.zeros(self.size, np.int64)
        self.count, self.latest, self.next_step = 0, np.full(envs.num_envs, NONE), 0
        """The rows so far; each environment's last; and the step that would follow those."""

    def __len__(self) -> int:
        return self.count - self.oldest(self.count)

    def oldest(self, count: int) -> int:
        return max(count - self.capacity, 0)

    def add(self, step: Transition) -> None:
        """Take what `envs.step` has returned."""
        if step.number != self.next_step:
            self.latest[:] = NONE
        if len(new := np.flatnonzero(self.latest == NONE)):
            first = step.observations[torch.from_numpy(new).to(self._device)]
            self._append(new, inputs=first)
        self._append(
            np.arange(len(self.latest)),
            inputs=step.next_observations,
            raw_action=step.actions,
            reward=step.rewards,
            terminated=step.terminated,
        )
        self.latest[step.ended], self.next_step = NONE, step.number + 1

    def _append(self, envs: np.ndarray, **fields: Tensor) -> None:
        numbers, before = self.count + np.arange(len(envs)), self.latest[envs]
        slots = numbers % self.size
        index = self._index(slots)
        for name, column in self._columns.items():
            column[index] = fields[name].detach().to(column) if name in fields else 0
        self._before[slots], self._after[slots] = before, NONE
        self._link(before, numbers)
        self.latest[envs], self.count = numbers, self.count + len(envs)

    def _link(self, before: np.ndarray, numbers: np.ndarray) -> None:
        known = before >= self.oldest(self.count)
        self._after[before[known] % self.size] = numbers[known]

    def sample(self, count: int, steps: int = 1) -> Samples:
        """Uniformly sampled transitions of `steps` steps, or fewer at the end of an episode."""
        if not self.count:
            raise InputError("The replay buffer is empty. Add a step before you sample.")
        starts, unusable = np.zeros(count, np.int64), np.ones(count, bool)
        while unusable.any():  # No step leads on from an episode's last state.
            numbers = np.random.randint(self.oldest(self.count), self.count, unusable.sum())  # noqa: NPY002
            starts[unusable] = numbers % self.size
            unusable = self._after[starts] == NONE
        path, weights = np.tile(starts, (steps + 1, 1)), np.ones((steps + 1, count), np.float32)
        for step in range(steps):
            goes_on = (after := self._after[path[step]]) != NONE
            path[step + 1] = np.where(goes_on, after % self.size, path[step])
            weights[step] *= goes_on
            weights[step + 1 :, goes_on] *= self._discount

        at, factors, columns = self._index(path), self._index(weights), self._columns
        parts = (
            columns["inputs"].index_select(0, at[0]),
            columns["raw_action"][at[1]],
            (columns["reward"][at[1:]] * factors[:-1]).sum(0),
            columns["inputs"].index_select(0, at[-1]),
            factors[-1] * ~columns["terminated"][at[-1]],
        )
        return Samples(*(each.to(self._device) for each in parts))

    def read(self, first: int, end: int) -> np.ndarray:
        """A copy of the rows with these numbers, as records of `row_type`."""
        rows, slots = np.zeros(end - first, self.row_type), np.arange(first, end) % self.size
        for name, column in self._columns.items():
            rows[name] = column[self._index(slots)].numpy(force=True)
        rows["before"] = self._before[slots]
        return rows

    def write(self, first: int, rows: np.ndarray) -> None:
        """Put back what `read` gave. Call `relink` after the last."""
        slots = np.arange(first, first + len(rows)) % self.size
        for name, column in self._columns.items():
            column[self._index(slots)] = self._index(rows[name].copy())
        self._before[slots] = rows["before"]

    def relink(self) -> None:
        numbers = np.arange(self.oldest(self.count), self.count)
        self._after[:] = NONE
        self._link(self._before[numbers % self.size], numbers)

    def _index(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self._home, non_blocking=True)
