"""How far a long step has come, in a file that any process can read."""

import time
from dataclasses import asdict, dataclass
from datetime import timedelta
from pathlib import Path

from paddock.experiment.errors import InputError
from paddock.experiment.files import read_json, write_json

_FILE = "progress.json"


@dataclass(frozen=True)
class Progress:
    done: int
    total: int
    unit: str
    rate_per_s: float
    note: str = ""

    @property
    def left_s(self) -> float:
        return (self.total - self.done) / self.rate_per_s

    def __str__(self) -> str:
        rate = f"{self.rate_per_s:,.0f}" if self.rate_per_s >= 10 else f"{self.rate_per_s:.2g}"
        return (
            f"{self.done / self.total:4.0%}  {self.done:,} of {self.total:,} {self.unit}  "
            f"{rate}/s  {timedelta(seconds=round(self.left_s))} left  {self.note}"
        ).rstrip()


class ProgressMeter:
    """Measures the rate since this process began its share of the work."""

    def __init__(self, folder: Path, done: int, total: int, unit: str) -> None:
        self._path, self._total, self._unit = folder / _FILE, total, unit
        self._done_at_start, self._start_s = done, time.monotonic()

    def report(self, done: int, note: str = "") -> Progress:
        rate_per_s = (done - self._done_at_start) / (time.monotonic() - self._start_s)
        progress = Progress(done, self._total, self._unit, rate_per_s, note)
        write_json(self._path, asdict(progress), durable=False)
        return progress


def read_progress(folder: Path) -> Progress | None:
    try:
        return Progress(**read_json(folder / _FILE))
    except (FileNotFoundError, InputError):  # It is not synced, so a power cut can empty it.
        return None
