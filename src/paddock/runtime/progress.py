"""How far a long step has come, in a file that any process can read."""

import logging
import time
from dataclasses import asdict, dataclass
from datetime import timedelta
from pathlib import Path

from paddock.errors import InputError
from paddock.files import read_json, write_json
from paddock.store.steps import Step

log = logging.getLogger(__name__)
_FILE = "progress.json"
_SHOW_EVERY_S = 10.0


@dataclass(frozen=True)
class Progress:
    done: int
    total: int | None
    """None if only the worker knows."""
    unit: str
    rate_per_s: float
    note: str = ""

    @property
    def left_s(self) -> float | None:
        return None if self.total is None else (self.total - self.done) / self.rate_per_s

    def __str__(self) -> str:
        if self.total is None or self.left_s is None:
            return f"{self.unit} {self.done:,}"
        rate = f"{self.rate_per_s:,.0f}" if self.rate_per_s >= 10 else f"{self.rate_per_s:.2g}"
        return (
            f"{self.done / self.total:4.0%}  {self.done:,} of {self.total:,} {self.unit}  "
            f"{rate}/s  {timedelta(seconds=round(self.left_s))} left  {self.note}"
        ).rstrip()


class ProgressMeter:
    """Measures the rate since this process began its share of the work."""

    def __init__(self, folder: Path, done: int, total: int | None, unit: str) -> None:
        self._path, self._total, self._unit = folder / _FILE, total, unit
        self._done_at_start, self._start_s = done, time.monotonic()

    def report(self, done: int, note: str = "") -> Progress:
        rate_per_s = (done - self._done_at_start) / (time.monotonic() - self._start_s)
        progress = Progress(done, self._total, self._unit, rate_per_s, note)
        write_json(self._path, asdict(progress), durable=False)
        return progress


class ProgressDisplay:
    """Plain lines, which read the same in a terminal, a log and a scheduler's output."""

    def __init__(self, step: Step) -> None:
        self._step = step
        self._shown, self._shown_s = read_progress(step.folder), 0.0

    def show_if_due(self) -> None:
        if time.monotonic() - self._shown_s > _SHOW_EVERY_S:
            self.show()

    def show(self) -> None:
        if (progress := read_progress(self._step.folder)) != self._shown:
            log.info("%s %s: %s", self._step.experiment_folder.name, self._step.title, progress)
            self._shown, self._shown_s = progress, time.monotonic()


def read_progress(folder: Path) -> Progress | None:
    try:
        return Progress(**read_json(folder / _FILE))
    except (FileNotFoundError, InputError):  # It is not synced, so a power cut can empty it.
        return None
