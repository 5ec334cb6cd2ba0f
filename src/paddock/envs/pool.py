"""Many chunks of environments, stepped as one."""

import itertools
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from paddock.envs.channels import LocalChannel, WorkerChannel
from paddock.envs.chunks import ChunkHost, Infos
from paddock.envs.journal import Journal
from paddock.envs.layout import RowLayout
from paddock.envs.link import Link
from paddock.envs.settings import ChunkSpec
from paddock.envs.shared_rows import SharedRows
from paddock.envs.spaces import build_space
from paddock.seeds import derive_seed


class Group(NamedTuple):
    """Chunks that step together, and their rows among the pool's environments."""

    chunks: range
    rows: slice


class Outcome(NamedTuple):
    """Of a step. The observations are in `Pool.rows`."""

    rewards: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    infos: Infos


class Pool:
    """Results are bit-identical however chunks are spread over processes, and whichever die.

    Call `reset` and then `share`. From then on, workers write observations straight into `rows`.
    A finished episode is reset in the same step. Its last observation is in `infos["final_obs"]`,
    so no transition ever spans two episodes.

    A learner can choose actions for one of the `halves` while the workers step the other. Steps
    must be finished in the order they were begun.
    """

    rows: np.ndarray
    """Packed observations by (slot, environment)."""

    def __init__(self, links: Sequence[Link]) -> None:
        """Chunk `i` is behind link `i % len(links)`. All chunks have the same size and spaces."""
        self._links = links
        chunks = [chunk for link in links for chunk in link.chunks]
        self._chunk_size = chunks[0]["envs"]
        self.whole = self._group(0, len(chunks))
        middle = len(chunks) // 2
        halves = [self._group(0, middle), self._group(middle, len(chunks))]
        self.halves = halves if middle else [self.whole]
        self.waited_s = 0.0
        """The total time spent waiting for simulators."""
        self.num_envs = len(chunks) * self._chunk_size
        self.observation_space = build_space(chunks[0]["observation_space"])
        self.action_space = build_space(chunks[0]["action_space"])

    @classmethod
    def in_process(cls, chunks: Sequence[ChunkSpec]) -> Self:
        return cls([Link(LocalChannel(ChunkHost(chunks)))])

    @classmethod
    def connect(cls, addresses: Sequence[Path]) -> Self:
        return cls([Link(WorkerChannel(address)) for address in addresses])

    def reset(self, seed: int) -> tuple[Any, Infos]:
        """The observations come back whole, since the infos decide on their layout."""
        self._send(self.whole, "reset", [derive_seed(seed, "chunk", i) for i in self.whole.chunks])
        observations, infos = zip(*self._receive(self.whole), strict=True)
        return self._join(observations), self._join(infos)

    def share(self, layout: RowLayout, present: np.ndarray, slots: int = 2) -> None:
        """Make `rows`, with the `present` observations in slot 0."""
        memory = SharedRows((slots, self.num_envs, layout.row_bytes))
        self.rows, count = memory.rows, len(self._links)
        self.start_from(present)
        for first, link in enumerate(self._links):
            link.share(
                memory, layout, [i * self._chunk_size for i in self.whole.chunks[first::count]]
            )

    def start_from(self, present: np.ndarray) -> None:
        """Put the `present` observations in slot 0, which frees all others."""
        self.rows[0] = present
        for link in self._links:
            link.journals = [each._replace(slot=0) for each in link.journals]

    def begin_step(self, group: Group, actions: np.ndarray, slot: int) -> None:
        """The next observations go into `slot`. Healing needs the present ones in another."""
        actions = np.array(actions)  # The journals keep them, so the caller's array will not do.
        by_chunk = actions.reshape(-1, self._chunk_size, *actions.shape[1:])
        self._send(group, "step", [(each, slot) for each in by_chunk])

    def finish_step(self, group: Group) -> Outcome:
        rewards, terminated, truncated, infos = zip(*self._receive(group), strict=True)
        joined = np.concatenate(rewards), np.concatenate(terminated), np.concatenate(truncated)
        return Outcome(*joined, self._join(infos))

    def snapshot(self) -> list[Journal]:
        """With the present observations, the state of every chunk. It needs no living worker."""
        count = len(self._links)
        return [self._links[chunk % count].journals[chunk // count] for chunk in self.whole.chunks]

    def restore(self, snapshot: Sequence[Sequence[Any]], present: np.ndarray) -> None:
        self.rows[0], count = present, len(self._links)
        for first, link in enumerate(self._links):
            link.restore([Journal(*each)._replace(slot=0) for each in snapshot[first::count]])

    def close(self) -> None:
        for link in self._links:
            link.close()

    def _group(self, first: int, end: int) -> Group:
        return Group(range(first, end), slice(first * self._chunk_size, end * self._chunk_size))

    def _send(self, group: Group, command: str, arguments: Sequence[Any]) -> None:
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
