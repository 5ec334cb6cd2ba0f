"""An evaluation's records, each stored as it ends, so that a restarted process redoes none."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from paddock.files import read_json, write_json
from paddock.runtime import heartbeat
from paddock.runtime.progress import ProgressMeter

Record = dict[str, Any]


class RecordStore:
    """Holds `count` records for each prefix, in the folder `unit` of a step, and reports progress.

    It first does so on `add`, since only the caller knows when its start-up is over.
    """

    def __init__(
        self, step_folder: Path, unit: str, count: int, prefixes: Collection[str] = ("",)
    ) -> None:
        self._folder, self._count = step_folder / unit, count
        total = count * len(prefixes)
        self.done = total - sum(len(self.missing(prefix)) for prefix in prefixes)
        self._meter = ProgressMeter(step_folder, self.done, total, unit)

    def missing(self, prefix: str = "") -> list[int]:
        return [index for index in range(self._count) if not self._path(index, prefix).exists()]

    def add(self, index: int, record: Record, prefix: str = "") -> None:
        write_json(self._path(index, prefix), record)
        self.done += 1
        heartbeat.report_progress(self.done)
        self._meter.report(self.done)

    def read(self, prefix: str = "", count: int | None = None) -> list[Record]:
        indices = range(self._count if count is None else count)
        return [read_json(self._path(index, prefix)) for index in indices]

    def _path(self, index: int, prefix: str) -> Path:
        return self._folder / f"{prefix}{index}.json"
