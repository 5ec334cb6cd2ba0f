"""Saves and resumes a trainer. Each rank writes its own files, so saving waits for no other."""

import time
from pathlib import Path

import torch

from paddock.config.settings import SiteSettings
from paddock.errors import InputError, Unreadable
from paddock.files import remove_partial_files
from paddock.runtime import heartbeat
from paddock.runtime.messages import decode, encode
from paddock.training.checkpoints import latest_paths, load_checkpoint, save_checkpoint
from paddock.training.history import HistoryLog
from paddock.training.ranks import Ranks
from paddock.training.trainer import State, Trainer

# The most of a training's time that copying its state, and writing it, may take.
_SHARE_FOR_CAPTURES, _SHARE_FOR_SAVES = 0.005, 0.015
_NEGLIGIBLE_S = 0.1
"""A state that is copied faster is captured after every iteration, so that a stop loses none."""


class Checkpointer:
    def __init__(self, trainer: Trainer, folder: Path, site: SiteSettings, ranks: Ranks) -> None:
        self._trainer, self._site, self._ranks, self._shared_folder = trainer, site, ranks, folder
        self._folder = folder if ranks.is_first else folder / f"rank_{ranks.index}"
        self._unsaved: tuple[int, int, State] | None = None
        self._history = HistoryLog(self._folder)
        self._captured_s = self._saved_s = time.monotonic()
        self._capturing_s = self._saving_s = 0.0

    def capture(self) -> None:
        """Copy the trainer's state, so that SIGTERM can save it in the middle of an iteration."""
        trainer, start_s = self._trainer, time.thread_time()
        self._unsaved = trainer.position().iteration, len(trainer.history), trainer.state()
        self._captured_s = time.monotonic()
        self._capturing_s = time.thread_time() - start_s

    def keep_up(self) -> None:
        """Every rank calls it after each iteration. They all capture and save the same ones."""
        now_s, every_s = time.monotonic(), self._site.checkpoint_every_s
        pause_s = max(every_s, self._saving_s / _SHARE_FOR_SAVES) if every_s else 0
        own = (
            now_s - self._saved_s > pause_s or self._trainer.is_finished(),
            self._capturing_s
            < max(_NEGLIGIBLE_S, _SHARE_FOR_CAPTURES * (now_s - self._captured_s)),
        )
        should_save, may_capture = zip(*self._ranks.gather(own), strict=True)
        if any(should_save) or all(may_capture):
            self.capture()
        if any(should_save):
            self.save()

    def save(self) -> None:
        """Write the captured state, unless it has been written already."""
        if self._unsaved is None or not self._trainer.can_save(self._unsaved[2]):
            return
        (iteration, rows, state), start_s = self._unsaved, time.monotonic()
        state = state | {"history_log": self._history.extend(self._trainer.history, rows)}
        if "arrays" in state:  # torch loads NumPy arrays only by unpickling them.
            packed = torch.frombuffer(bytearray(encode(state["arrays"])), dtype=torch.uint8)
            state = state | {"arrays": packed}
        kept = self._site.checkpoints_kept
        with self._trainer.saving(state, self._folder, kept) as stored:
            remove_partial_files(self._folder)
            save_checkpoint(self._folder / f"model_latest_{iteration:09d}.pth", stored)
            for path in latest_paths(self._folder)[:-kept]:
                path.unlink()
        self._unsaved, self._saved_s = None, time.monotonic()
        self._saving_s = self._saved_s - start_s
        print(f"Rank {self._ranks.index} saved checkpoint {iteration}.")

    def resume(self) -> bool:
        """Restore the newest iteration that every rank has saved. Returns whether there is one."""
        paths = latest_paths(self._folder)
        # An early interruption can leave each rank with at most one checkpoint, and not the same.
        names = self._ranks.gather([path.name for path in paths])
        if max(map(len, names)) <= 1 and not set.intersection(*map(set, names)):
            for path in paths:
                path.unlink()
            return False
        while True:
            name, state = self._load_newest(paths)
            if "" in (newest := self._ranks.gather(name)):
                raise InputError(
                    f"Rank {newest.index('')} has no checkpoint in common with the others. "
                    f"Delete {self._shared_folder} to start afresh."
                )
            if len(set(newest)) == 1:
                break
            paths = [path for path in latest_paths(self._folder) if path.name <= min(newest)]
        for path in latest_paths(self._folder):
            if path.name > name:
                path.unlink()
        if "arrays" in state:
            state["arrays"] = decode(state["arrays"].numpy().tobytes())
        self._trainer.history = state.get("history", [])
        self._trainer.restore(state)
        heartbeat.beat()
        self._saved_s = time.monotonic()
        return True

    def _load_newest(self, paths: list[Path]) -> tuple[str, State]:
        """The name and state of the newest readable checkpoint. Both are empty if `paths` is."""
        damaged: dict[Path, Unreadable] = {}
        for path in reversed(paths):
            try:
                self._trainer.load_files(state := load_checkpoint(path), self._folder)
                if "history_log" in state:  # In version 1, the state holds the history itself.
                    state["history"] = self._history.go_back_to(state["history_log"])
            except Unreadable as error:
                damaged[path] = error
                continue
            for each, cause in damaged.items():
                # Unless it is renamed, a damaged file counts towards `checkpoints_kept`.
                each.replace(each.with_suffix(".damaged"))
                heartbeat.announce("fell_back", warning=f"{cause} Falling back to {path.name}.")
            return path.name, state
        if damaged:
            causes = " ".join(map(str, damaged.values()))
            raise InputError(f"No checkpoint can be read. Delete them to start afresh. {causes}")
        return "", {}
