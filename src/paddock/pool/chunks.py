"""A chunk is a fixed group of environments that always lives in one process."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from gymnasium import Space

from paddock.experiment.factories import resolve
from paddock.pool.settings import ChunkSpec
from paddock.pool.spaces import describe_space

Infos = dict[str, Any]
Transition = tuple[Any, np.ndarray, np.ndarray, np.ndarray, Infos]
"""Observations, rewards, terminated, truncated, infos."""


class Chunk(Protocol):
    """A Gymnasium vector environment in same-step autoreset mode, whose state can be saved."""

    num_envs: int
    single_observation_space: Space
    single_action_space: Space

    def reset(self, *, seed: int) -> tuple[Any, Infos]: ...

    def step(self, actions: np.ndarray) -> Transition: ...

    def snapshot(self) -> Any:
        """Everything that the future depends on, as arrays and JSON values."""

    def restore(self, snapshot: Any) -> None: ...

    def close(self) -> None: ...


class ChunkHost:
    """Builds chunks and answers requests for them, in a worker or in the learner's process."""

    def __init__(self, specs: Sequence[ChunkSpec]) -> None:
        self._chunks: list[Chunk] = [resolve(spec.factory)(**spec.arguments) for spec in specs]

    def answer(self, command: str, arguments: Sequence[Any] = ()) -> list[Any]:
        """Apply `command` to each chunk with that chunk's argument."""
        if command == "describe":
            return [_describe(chunk) for chunk in self._chunks]
        if command == "snapshot":
            return [chunk.snapshot() for chunk in self._chunks]
        pairs = zip(self._chunks, arguments, strict=True)
        if command == "reset":
            return [chunk.reset(seed=seed) for chunk, seed in pairs]
        if command == "step":
            return [chunk.step(actions) for chunk, actions in pairs]
        if command == "restore":
            return [chunk.restore(snapshot) for chunk, snapshot in pairs]  # type: ignore[func-returns-value]
        raise ValueError(f"Unknown command '{command}'.")

    def close(self) -> None:
        for chunk in self._chunks:
            chunk.close()


def _describe(chunk: Chunk) -> dict[str, Any]:
    return {
        "envs": chunk.num_envs,
        "observation_space": describe_space(chunk.single_observation_space),
        "action_space": describe_space(chunk.single_action_space),
    }
