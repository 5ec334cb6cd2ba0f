"""A chunk is a fixed group of environments that always lives in one process."""

import zlib
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from gymnasium import Space
from gymnasium.vector.utils import batch_space, iterate

from paddock.config.factories import resolve
from paddock.envs.action_masks import ACTION_MASK, masks_in
from paddock.envs.journal import Journal, with_outcome
from paddock.envs.layout import RowLayout
from paddock.envs.replayable import KeepsFailing
from paddock.envs.settings import ChunkSpec
from paddock.envs.shared_rows import SharedRows
from paddock.envs.spaces import describe_space
from paddock.errors import InputError
from paddock.files import read_json
from paddock.runtime import heartbeat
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

    def step(self, actions: np.ndarray) -> Transition:
        """If the chunk's `takes_out` is true, it is also given `out`: the observations' place."""

    def snapshot(self) -> Any:
        """Everything that the future depends on, as arrays and JSON values."""

    def restore(self, snapshot: Any) -> Any:
        """Returns the observations in the restored state, or None if it is not quite that."""

    def close(self) -> None: ...


def preload(recipe: str) -> None:
    """For a fork server. A chunk's class may have a `warm_up`, which runs no code of the user's."""
    spec = ChunkSpec.parse(read_json(Path(recipe))[0])
    if warm_up := getattr(resolve(spec.factory), "warm_up", None):
        warm_up(**spec.arguments)


class ChunkHost:
    """Builds chunks and answers requests for them, in a worker or in the learner's process."""

    def __init__(
        self, specs: Sequence[ChunkSpec], on_step: Callable[[], None] = heartbeat.beat
    ) -> None:
        self._chunks = [_Hosted(spec, on_step) for spec in specs]

    def answer(
        self,
        command: str,
        requests: Requests = (),
        save: bool = False,
        careful: bool = False,
        *,
        descriptor: int | None = None,
    ) -> list[Any]:
        """One reply per request. With `save`, each comes with a new start for its journal."""
        if command == "describe":
            return [each.describe() for each in self._chunks]
        if command == "share":
            memory = SharedRows(tuple(requests[0][1]["shape"]), descriptor)
            for index, place in requests:
                layout = RowLayout.from_description(place["layout"])
                self._chunks[index].write_into(memory.rows[:, place["first"] :], layout)
            return []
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
    _rows: np.ndarray
    """Its own environments' part of the pool's, by slot."""
    _layout: RowLayout

    def __init__(self, spec: ChunkSpec, on_step: Callable[[], None]) -> None:
        self._spec, self._on_step = spec, on_step
        self.chunk: Chunk = resolve(spec.factory)(**spec.arguments)
        self.commands: dict[str, Callable[[Any], Any]] = {
            "reset": self.reset,
            "step": self.step,
            "recover": self.recover,
        }
        self._episodes_lost, self._is_used = 0, False
        self._stranded_at: np.ndarray | None = None
        """The last observations of episodes that could not be restored, until they are ended."""

    def describe(self) -> dict[str, Any]:
        return {
            "envs": self.chunk.num_envs,
            "observation_space": describe_space(self.chunk.single_observation_space),
            "action_space": describe_space(self.chunk.single_action_space),
        }

    def write_into(self, rows: np.ndarray, layout: RowLayout) -> None:
        self._rows, self._layout = rows[:, : self.chunk.num_envs], layout

    def fresh_journal(self) -> Journal:
        start = [("restore", self.chunk.snapshot())]
        return Journal(start, 0, sorted(self.chunk.set_aside), self._episodes_lost, checksum=0)

    def reset(self, seed: int) -> tuple[Any, Infos]:
        self._stranded_at, self._is_used = None, True
        return self.chunk.reset(seed=seed)

    def step(self, request: tuple[np.ndarray, int]) -> list[Any]:
        """Writes the observations into the request's slot, and returns the rest."""
        actions, slot = request
        if self._stranded_at is not None:
            observations, *outcome, infos = self._truncate(self._stranded_at)
        else:
            takes_out = getattr(self.chunk, "takes_out", False)
            place = {"out": self._layout.unpack(self._rows[slot])} if takes_out else {}
            observations, *outcome, infos = self.chunk.step(actions, **place)
            self._on_step()  # Replays and truncations are no progress: they could go on for ever.
        if (masks := masks_in(infos)) is not None and not self._layout.mask_size:
            raise InputError(f"An {ACTION_MASK} must also be in the info that `reset` returns.")
        self._layout.pack(observations, masks, out=self._rows[slot])
        return [*outcome, infos]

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
        self._stranded_at = None if is_exact else self._rows[journal.slot].copy()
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
            observations, *outcome = self.chunk.step(actions)
            checksum = with_outcome(checksum, outcome)
        end, expected = self._layout.forbidden.start, self._rows[journal.slot]
        is_same = np.array_equal(self._layout.pack(observations)[:, :end], expected[:, :end])
        return is_same and checksum == journal.checksum

    def _truncate(self, last: np.ndarray) -> Transition:
        """A crash is no fault of the policy's, so the episodes end as at a time limit."""
        envs, layout = self.chunk.num_envs, self._layout
        finals = iterate(batch_space(layout.space, envs), layout.unpack(last))
        self._episodes_lost += envs
        seed = derive_seed(zlib.crc32(last.data), "after a loss", self._episodes_lost)
        every = np.ones(envs, bool)
        observations, infos = self.reset(seed)
        infos |= {"final_obs": np.fromiter(finals, object), "_final_obs": every}
        return observations, np.zeros(envs), ~every, every, infos
