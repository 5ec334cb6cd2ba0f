"""Many chunks as one Gymnasium vector environment."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from paddock.experiment.seeds import derive_seed
from paddock.pool.chunks import ChunkHost, Infos, Transition
from paddock.pool.links import Link, LocalLink, WorkerLink
from paddock.pool.settings import ChunkSpec
from paddock.pool.spaces import build_space


class Pool(VectorEnv):
    """Gives the same bits however its chunks are spread over processes.

    A finished episode is reset in the same step. Its last observation is in
    `infos["final_obs"]`, so no transition ever spans two episodes.
    """

    def __init__(self, links: Sequence[Link]) -> None:
        self._links = links
        for link in links:
            link.send("describe")
        described = [link.receive() for link in links]
        self._chunks_per_link = [len(chunks) for chunks in described]
        self._sizes = [chunk["envs"] for chunks in described for chunk in chunks]
        self.metadata = {"autoreset_mode": AutoresetMode.SAME_STEP}
        self.num_envs = sum(self._sizes)
        self.single_observation_space = build_space(described[0][0]["observation_space"])
        self.single_action_space = build_space(described[0][0]["action_space"])
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    @classmethod
    def in_process(cls, chunks: Sequence[ChunkSpec]) -> Self:
        return cls([LocalLink(ChunkHost(chunks))])

    @classmethod
    def connect(cls, addresses: Sequence[Path]) -> Self:
        return cls([WorkerLink(address) for address in addresses])

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, Infos]:
        super().reset(seed=seed)
        root = int(self.np_random.integers(2**63)) if seed is None else seed
        seeds = [derive_seed(root, "chunk", index) for index in range(len(self._sizes))]
        observations, infos = zip(*self._ask("reset", seeds), strict=True)
        return self._join(observations), self._join(infos)

    def step(self, actions: np.ndarray) -> Transition:
        shares = np.split(np.asarray(actions), np.cumsum(self._sizes[:-1]))
        observations, rewards, terminated, truncated, infos = (
            self._join(parts) for parts in zip(*self._ask("step", shares), strict=True)
        )
        return observations, rewards, terminated, truncated, infos

    def snapshot(self) -> list[Any]:
        """The state of every chunk, as arrays and JSON values."""
        return self._ask("snapshot", [None] * len(self._sizes))

    def restore(self, snapshot: list[Any]) -> None:
        self._ask("restore", snapshot)

    def close_extras(self, **_: Any) -> None:
        for link in self._links:
            link.close()

    def _ask(self, command: str, per_chunk: Sequence[Any]) -> list[Any]:
        arguments = iter(per_chunk)
        for link, count in zip(self._links, self._chunks_per_link, strict=True):
            link.send(command, list(itertools.islice(arguments, count)))
        return [reply for link in self._links for reply in link.receive()]

    def _join(self, parts: Sequence[Any]) -> Any:
        """Concatenate the chunks' arrays. An info that only some chunks gave is padded."""
        example = next(part for part in parts if part is not None)
        if isinstance(example, dict):
            dicts = [part or {} for part in parts]
            keys = dict.fromkeys(itertools.chain(*dicts))
            return {key: self._join([each.get(key) for each in dicts]) for key in keys}
        if all(part is not None for part in parts):
            return np.concatenate(parts)
        blank = None if example.dtype == object else 0
        return np.concatenate(
            [
                np.full((size, *example.shape[1:]), blank, example.dtype) if part is None else part
                for part, size in zip(parts, self._sizes, strict=True)
            ]
        )
