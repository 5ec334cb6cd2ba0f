"""Saves and resumes a trainer. Each rank writes its own files, so saving waits for no other."""

import time
from pathlib import Path

import torch

from paddock.config.settings import SiteSettings
from paddock.errors import InputError
from paddock.runtime import heartbeat
from paddock.runtime.messages import decode, encode
from paddock.training.checkpoints import drop_latest_after, latest_paths, load_latest, save_latest
from paddock.training.ranks import Ranks
from paddock.training.trainer import State, Trainer


class Checkpointer:
    def __init__(self, trainer: Trainer, folder: Path, site: SiteSettings, ranks: Ranks) -> None:
        self._trainer, self._site, self._ranks, self._shared_folder = trainer, site, ranks, folder
        self._folder = folder if ranks.is_first else folder / f"rank_{ranks.index}"
        self._unsaved: tuple[int, State] | None = None
        self._saved_s = time.monotonic()

    def capture(self) -> None:
        """Copy the trainer's state, so that SIGTERM can save it in the middle of an iteration."""
        self._unsaved = self._trainer.position().iteration, self._trainer.state()

    def save_if_due(self) -> None:
        """Every rank must call it. They all save the same iterations."""
        is_due = time.monotonic() - self._saved_s > self._site.checkpoint_every_s
        if any(self._ranks.gather(is_due)):
            self.save()

    def save(self) -> None:
        """Write the captured state, unless it has been written already."""
        if self._unsaved is None:
            return
        iteration, state = self._unsaved
        if "arrays" in state:  # torch loads NumPy arrays only by unpickling them.
            packed = torch.frombuffer(bytearray(encode(state["arrays"])), dtype=torch.uint8)
            state = state | {"arrays": packed}
        kept = self._site.checkpoints_kept
        with self._trainer.saving(state, self._folder, kept) as stored:
            save_latest(self._folder, iteration, stored, kept)
        self._unsaved, self._saved_s = None, time.monotonic()
        print(f"Rank {self._ranks.index} saved checkpoint {iteration}.")

    def resume(self) -> bool:
        """Restore the newest iteration that every rank has saved. Returns whether there is one."""
        # An early interruption can leave each rank with at most one checkpoint, and not the same.
        names = self._ranks.gather([path.name for path in latest_paths(self._folder)])
        if max(map(len, names)) <= 1 and not set.intersection(*map(set, names)):
            drop_latest_after(self._folder, 0)
            return False
        iteration, state = self._load_newest_in_common()
        drop_latest_after(self._folder, iteration)
        if "arrays" in state:
            state["arrays"] = decode(state["arrays"].numpy().tobytes())
        self._trainer.restore(state)
        heartbeat.beat()
        self._saved_s = time.monotonic()
        return True

    def _load_newest_in_common(self) -> tuple[int, State]:
        at_most = None
        while True:
            found = load_latest(
                self._folder,
                warn=lambda text: heartbeat.announce("fell_back", warning=text),
                load_rest=lambda state: self._trainer.load_files(state, self._folder),
                at_most=at_most,
            )
            iterations = self._ranks.gather(found and found[0])
            if found is None or None in iterations:
                raise InputError(
                    f"Rank {iterations.index(None)} has no checkpoint in common with the others. "
                    f"Delete {self._shared_folder} to start afresh."
                )
            if len(set(iterations)) == 1:
                return found
            at_most = min(iterations)
