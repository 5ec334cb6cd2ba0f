"""Checkpoints for a loop in one process, and what all that resume have in common."""

import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self

import torch

from paddock.config.settings import SiteSettings
from paddock.runtime import heartbeat
from paddock.runtime.messages import decode, encode
from paddock.training.checkpoints import load_latest, save_latest


def to_tensor(tree: Any) -> torch.Tensor:
    """A checkpoint may hold tensors, but no NumPy arrays."""
    return torch.frombuffer(bytearray(encode(tree)), dtype=torch.uint8)


def from_tensor(packed: torch.Tensor) -> Any:
    return decode(packed.numpy().tobytes())


def warn_of_fallback(text: str) -> None:
    heartbeat.announce("fell_back", warning=text)


def announce_resumed(done: int, unit: str) -> None:
    heartbeat.announce("resumed", done=done, unit=unit)


class Resumable:
    """Saves the latest state on offer from time to time, and when its `with` block ends anyhow.

    `pack` turns a state into tensors and plain values by name, and is called only to save it.
    """

    def __init__(
        self,
        folder: Path,
        site: SiteSettings,
        unit: str,
        pack: Callable[[Any], Mapping[str, Any]] = dict,
    ) -> None:
        self._folder, self._site, self._unit, self._pack = folder, site, unit, pack
        self._unsaved: tuple[int, Any] | None = None

    def resume(self) -> dict[str, Any] | None:
        """The newest state that can be read, as it was packed and with its `done`."""
        if stored := load_latest(self._folder, warn_of_fallback):
            announce_resumed(stored["done"], self._unit)
        return stored

    def __enter__(self) -> Self:
        self._saved_s = time.monotonic()
        return self

    def offer(self, done: int, state: Any) -> None:
        """Nothing in `state` may be changed afterwards."""
        self._unsaved = done, state
        if time.monotonic() - self._saved_s > self._site.checkpoint_every_s:
            self._save()

    def __exit__(self, *_: object) -> None:
        self._save()

    def _save(self) -> None:
        if self._unsaved:
            done, state = self._unsaved
            stored = {"done": done, **self._pack(state)}
            save_latest(self._folder, done, stored, self._site.checkpoints_kept)
            self._unsaved, self._saved_s = None, time.monotonic()
