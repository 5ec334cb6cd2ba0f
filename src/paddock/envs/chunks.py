"""A chunk is a fixed group of environments that always lives in one process."""

import zlib
from collections.abc import Callable, Collection, Sequence
from typing import Any, Protocol

import numpy as np
from gymnasium import Space
from gymnasium.vector.utils import batch_space, iterate

from paddock.config.factories import resolve
from paddock.envs.journal import Journal, with_outcome
from paddock.envs.replayable import KeepsFailing
from paddock.envs.settings import ChunkSpec
from paddock.envs.spaces import describe_space
from paddock.runtime import heartbeat
from paddock.runtime.messages import encode
from paddock.seeds import derive_seed

Requests = Sequence[tuple[int, Any]]
"""Pairs of a chunk's index in its host and the argument for that chunk."""
Infos = dict[str, Any]
Transition = tuple[Any, np.ndarray, np.ndarray, np.ndarray, Infos]
"""Observations, rewards, terminated, truncated, infos."""


class Chunk(Protocol):
    """A Gymnasium vector environment in same-step autoreset mode, whose state can be saved."""

    num_envs: int
    single_observation_space: Space
    single_action_space: Space
    deterministic: bool
    """Whether the same actions lead to the same state. If not, no replay is tried."""
    careful: bool
    """Set for the call that follows a restart. The chunk may then say what it is
    `heartbeat.working_on`, and set aside a route on which the work `heartbeat.is_fatal`."""

    @property
    def set_aside(self) -> Collection[str]: ...

    def reset(self, *, seed: int) -> tuple[Any, Infos]: ...

    def step(self, actions: np.ndarray) -> Transition: ...

    def snapshot(self) -> Any:
        """Everything that the future depends on, as arrays and JSON values."""

    def restore(self, snapshot: Any) -> Any:
        """Returns the observations in the restored state, or None if it is not quite that."""

    def close(self) -> None: ...


class ChunkHost:
    """Builds chunks and answers requests for them, in a worker or in the learner's process."""

    def __init__(
        self, specs: Sequence[ChunkSpec], on_step: Callable[[], None] = heartbeat.beat
    ) -> None:
        self._chunks = [_Hosted(spec, on_step) for spec in specs]

    def answer(
        self, command: str, requests: Requests = (), save: bool = False, careful: bool = False
    ) -> list[Any]:
        """One reply per request. With `save`, each comes with a new start for its journal."""
        if command == "describe":
            return [each.describe() for each in self._chunks]
        replies = []
        for index, argument in requests:
            hosted = self._chunks[index]
            hosted.chunk.careful = careful
            result = hosted.commands[command](argument)
            replies.append((result, hosted.fresh_journal() if save else None))
            heartbeat.beat()
        return replies

    def close(self) -> None:
        for hosted in self._chunks:
            hosted.chunk.close()


class _Hosted:
    def __init__(self, spec: ChunkSpec, on_step: Callable[[], None]) -> None:
        self._spec, self._on_step = spec, on_step
        self.chunk: Chunk = resolve(spec.factory)(**spec.arguments)
        self.commands: dict[str, Callable[[Any], Any]] = {
            "reset": self.reset,
            "step": self.step,
            "recover": self.recover,
        }
        self._episodes_lost, self._is_used = 0, False
        self._stranded_at: Any = None
        """The last observations of episodes that could not be restored, until they are ended."""

    def describe(self) -> dict[str, Any]:
        return {
            "envs": self.chunk.num_envs,
            "observation_space": describe_space(self.chunk.single_observation_space),
            "action_space": describe_space(self.chunk.single_action_space),
        }

    def fresh_journal(self) -> Journal:
        start = [("restore", self.chunk.snapshot())]
        return Journal(start, None, sorted(self.chunk.set_aside), self._episodes_lost, checksum=0)

    def reset(self, seed: int) -> tuple[Any, Infos]:
        self._stranded_at, self._is_used = None, True
        return self.chunk.reset(seed=seed)

    def step(self, actions: np.ndarray) -> Transition:
        if self._stranded_at is not None:
            return self._truncate()
        transition = self.chunk.step(actions)
        self._on_step()  # Replays and truncations are no progress: they could go on for ever.
        return transition

    def recover(self, stored: Sequence[Any]) -> bool:
        """Bring the chunk to where its journal ends. Returns whether that was exact."""
        journal = Journal(*stored)
        self._episodes_lost, self._stranded_at = journal.episodes_lost, None
        # If it has served an earlier learner, its state and its findings must go.
        has_findings = self.chunk.set_aside and not journal.commands
        if has_findings or (self._is_used and self._spec.carries_state):
            self._renew()
        if not journal.commands:
            return True
        try:
            is_exact = self._replay(journal)
        except KeepsFailing:  # The steps once went well, so the saved state does not suit it.
            self._renew()
            is_exact = False
        self._stranded_at = None if is_exact else journal.observations
        return is_exact

    def _renew(self) -> None:
        self.chunk.close()
        self.chunk, self._is_used = resolve(self._spec.factory)(**self._spec.arguments), False

    def _replay(self, journal: Journal) -> bool:
        [(_, snapshot), *steps], self._is_used = journal.commands, True
        observations = self.chunk.restore(snapshot)
        if observations is None or not self.chunk.deterministic:
            return False
        checksum = None if journal.checksum is None else 0
        for _, actions in steps:
            heartbeat.beat()
            transition = self.chunk.step(actions)
            observations, checksum = transition[0], with_outcome(checksum, transition)
        return checksum == journal.checksum and encode(observations) == encode(journal.observations)

    def _truncate(self) -> Transition:
        """A crash is no fault of the policy's, so the episodes end as at a time limit."""
        envs, last = self.chunk.num_envs, self._stranded_at
        rows = iterate(batch_space(self.chunk.single_observation_space, envs), last)
        self._episodes_lost += envs
        seed = derive_seed(zlib.crc32(encode(last)), "after a loss", self._episodes_lost)
        every = np.ones(envs, bool)
        infos = {"final_obs": np.fromiter(rows, object), "_final_obs": every}
        return self.reset(seed)[0], np.zeros(envs), ~every, every, infos
