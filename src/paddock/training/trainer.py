"""What the training loop and the checkpointer need of anything that iterates."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple

from paddock.training.history import History

State = dict[str, Any]
"""Tensors and plain values by name. Only the entry `arrays` may hold NumPy arrays."""


class Position(NamedTuple):
    """How far a training has come."""

    iteration: int
    """The number of the checkpoint that would be saved now."""
    done: int
    total: int
    """`done` and `total` count the trainer's `unit`."""
    on_axis: int
    """The position on the trainer's `axis`."""


class Report(NamedTuple):
    """What one iteration gives the logger and the progress line."""

    numbers: Mapping[str, float]
    note: str


class Trainer(ABC):
    unit = "samples"
    """What the progress line counts."""
    axis = "samples"
    """What the logger plots against."""

    def __init__(self) -> None:
        self.history: History = []
        """Rows that are only ever added. The checkpointer saves and restores them."""

    @abstractmethod
    def position(self) -> Position: ...

    @abstractmethod
    def advance(self) -> Report:
        """Run one iteration."""

    @abstractmethod
    def state(self) -> State:
        """A copy of all that later iterations depend on, but for the `history`."""

    @abstractmethod
    def restore(self, state: State) -> None: ...

    def is_finished(self) -> bool:
        position = self.position()
        return position.done >= position.total

    def closing_numbers(self) -> Mapping[str, float]:
        """For the logger, after the last checkpoint. A longer run would not have these."""
        return {}

    def can_save(self, state: State) -> bool:
        """Whether the files for a `state` from some iterations ago can still be written."""
        return True

    def saving(self, state: State, folder: Path, kept: int) -> AbstractContextManager[State]:
        """Surrounds the writing of a checkpoint, and gives what to write in it.

        Override it to write other files in `folder` for the `kept` newest checkpoints.
        """
        return contextlib.nullcontext(state)

    def load_files(self, state: State, folder: Path) -> None:  # noqa: B027
        """Read those other files. Raising `Unreadable` falls back to an earlier checkpoint."""
