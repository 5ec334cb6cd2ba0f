"""Many chunks as one Gymnasium vector environment."""

import itertools
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space, concatenate, create_empty_array

from paddock.envs.channels import LocalChannel, WorkerChannel
from paddock.envs.chunks import ChunkHost, Infos, Transition
from paddock.envs.journal import Journal
from paddock.envs.link import Link
from paddock.envs.settings import ChunkSpec
from paddock.envs.spaces import build_space
from paddock.seeds import derive_seed


class Group(NamedTuple):
    """Chunks that step together, and their rows among the pool's environments."""

    chunks: range
    rows: slice


class Pool(VectorEnv):
    """Results are bit-identical however chunks are spread over processes, and whichever die.

    A finished episode is reset in the same step. Its last observation is in
    `infos["final_obs"]`, so no transition ever spans two episodes.

    With `begin_step` and `finish_step`, a learner can choose actions for one of the `halves`
    while the workers step the other. Steps must be finished in the order they were begun.
    """

    def __init__(self, links: Sequence[Link]) -> None:
        """Chunk `i` is behind link `i % len(links)`. All chunks have the same size and spaces."""
        self._links = links
        chunks = [chunk for link in links for chunk in link.chunks]
        self._chunk_size = chunks[0]["envs"]
        self.whole = self._group(0, len(chunks))
        middle = len(chunks) // 2
        self.halves = [self._group(0, middle), self._group(middle, len(chunks))][middle == 0 :]
        self.waited_s = 0.0
        """The total time spent waiting for simulators."""
        self.metadata = {"autoreset_mode": AutoresetMode.SAME_STEP}
        self.num_envs = len(chunks) * self._chunk_size
        self.single_observation_space = build_space(chunks[0]["observation_space"])
        self.single_action_space = build_space(chunks[0]["action_space"])
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    @classmethod
    def in_process(cls, chunks: Sequence[ChunkSpec]) -> Self:
        return cls([Link(LocalChannel(ChunkHost(chunks)))])

    @classmethod
    def connect(cls, addresses: Sequence[Path]) -> Self:
        return cls([Link(WorkerChannel(address)) for address in addresses])

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, Infos]:
        super().reset(seed=seed)
        root = int(self.np_random.integers(2**63)) if seed is None else seed
        self._send(self.whole, "reset", [derive_seed(root, "chunk", i) for i in self.whole.chunks])
        observations, infos = zip(*self._receive(self.whole), strict=True)
        return self._join(observations), self._join(infos)

    def step(self, actions: np.ndarray) -> Transition:
        self.begin_step(self.whole, actions)
        return self.finish_step(self.whole)

    def begin_step(self, group: Group, actions: np.ndarray) -> None:
        actions = np.array(actions)  # The journals keep them, so the caller's array will not do.
        self._send(group, "step", actions.reshape(-1, self._chunk_size, *actions.shape[1:]))

    def finish_step(self, group: Group) -> Transition:
        observations, rewards, terminated, truncated, infos = (
            self._join(parts) for parts in zip(*self._receive(group), strict=True)
        )
        return observations, rewards, terminated, truncated, infos

    def stack(self, observations: np.ndarray) -> Any:
        """Single observations, such as some of `infos["final_obs"]`, as a batch."""
        space = self.single_observation_space
        empty: Any = create_empty_array(space, len(observations))
        return concatenate(space, observations, empty)

    def snapshot(self) -> list[Journal]:
        """The state of every chunk after its last finished step. It needs no living worker."""
        count = len(self._links)
        return [self._links[chunk % count].journals[chunk // count] for chunk in self.whole.chunks]

    def restore(self, snapshot: Sequence[Sequence[Any]]) -> None:
        for first, link in enumerate(self._links):
            link.restore([Journal(*each) for each in snapshot[first :: len(self._links)]])

    def close_extras(self, **_: Any) -> None:
        for link in self._links:
            link.close()

    def _group(self, first: int, end: int) -> Group:
        return Group(range(first, end), slice(first * self._chunk_size, end * self._chunk_size))

    def _send(self, group: Group, command: str, arguments: Sequence[Any] | np.ndarray) -> None:
        count = len(self._links)
        requests = [(i // count, each) for i, each in zip(group.chunks, arguments, strict=True)]
        for offset, chunk in enumerate(group.chunks[:count]):
            self._links[chunk % count].send(command, requests[offset::count])

    def _receive(self, group: Group) -> list[Any]:
        count, replies = len(self._links), [None] * len(group.chunks)
        start_s = time.perf_counter()
        for offset, chunk in enumerate(group.chunks[:count]):
            replies[offset::count] = self._links[chunk % count].receive()
        self.waited_s += time.perf_counter() - start_s
        return replies

    def _join(self, parts: Sequence[Any]) -> Any:
        """Concatenate the chunks' arrays. An info that only some chunks gave is padded."""
        given = [part for part in parts if part is not None]
        if isinstance(given[0], dict):
            keys = dict.fromkeys(itertools.chain(*given))
            return {
                key: self._join([part.get(key) if part else None for part in parts]) for key in keys
            }
        if len(given) < len(parts):
            blank = (
                np.full_like(given[0], None)
                if given[0].dtype == object
                else np.zeros_like(given[0])
            )
            parts = [blank if part is None else part for part in parts]
        return np.concatenate(parts)
