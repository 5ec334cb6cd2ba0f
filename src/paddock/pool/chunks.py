"""A chunk is a fixed group of environments that always lives in one process."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np
from gymnasium import Space

from paddock.experiment.factories import resolve
from paddock.pool.settings import ChunkSpec
from paddock.pool.spaces import describe_space

Requests = Sequence[tuple[int, Any]]
"""Pairs of a chunk's place in its host and the argument for that chunk."""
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


_COMMANDS: dict[str, Callable[[Chunk, Any], Any]] = {
    "reset": lambda chunk, seed: chunk.reset(seed=seed),
    "step": lambda chunk, actions: chunk.step(actions),
    "snapshot": lambda chunk, _: chunk.snapshot(),
    "restore": lambda chunk, snapshot: chunk.restore(snapshot),
}


class ChunkHost:
    """Builds chunks and answers requests for them, in a worker or in the learner's process."""

    def __init__(self, specs: Sequence[ChunkSpec]) -> None:
        self._chunks: list[Chunk] = [resolve(spec.factory)(**spec.arguments) for spec in specs]

    def answer(self, command: str, requests: Requests = ()) -> list[Any]:
        if command == "describe":
            return [_describe(chunk) for chunk in self._chunks]
        return [_COMMANDS[command](self._chunks[index], argument) for index, argument in requests]

    def close(self) -> None:
        for chunk in self._chunks:
            chunk.close()


def _describe(chunk: Chunk) -> dict[str, Any]:
    return {
        "envs": chunk.num_envs,
        "observation_space": describe_space(chunk.single_observation_space),
        "action_space": describe_space(chunk.single_action_space),
    }
