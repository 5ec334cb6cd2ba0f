"""What each update reported: the source of the learning curve and of "best so far"."""

import contextlib
import csv
import io
import json
import os
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path

from paddock.errors import InputError, Unreadable
from paddock.files import atomic_write

History = list[dict[str, float]]
HISTORY_FILE, VALIDATION_FILE, ANCESTORS_FILE = "training.csv", "validation.csv", "ancestors.csv"
HISTORY_LOG = "history.jsonl"
CUMULATIVE = "cumulative_samples"
"""A training's samples, with those of the trainings that it started from."""
_POINTS_PER_ANCESTOR = 100
_RECENT_EPISODES = 100


def rounded(value: float) -> float:
    """For a metric: to three decimals, but never to fewer than three significant digits."""
    return round(value, 3) if abs(value) >= 0.1 or not value else float(f"{value:.3g}")


def recent_return(history: History) -> float | None:
    return recent_mean(history, "episode/return", _RECENT_EPISODES)


def recent_mean(history: History, key: str, at_least: int) -> float | None:
    """The mean of `key` over the latest updates that ended `at_least` episodes, or over all."""
    total = episodes = 0.0
    for row in reversed(history):
        if count := row.get("episode/count"):
            total, episodes = total + count * row[key], episodes + count
            if episodes >= at_least:
                break
    return total / episodes if episodes else None


def score_name(validations: History) -> str:
    return next(key for key in validations[0] if key not in ("samples", CUMULATIVE))


def thinned_returns(history: History) -> History:
    """A short curve, for a model to hand on to the trainings that start from it."""
    rows = [row for row in history if "episode/return" in row]
    size = len(rows) // _POINTS_PER_ANCESTOR + 1
    return [
        {
            CUMULATIVE: window[-1].get(CUMULATIVE, window[-1]["samples"]),
            "episode/return": recent_mean(window, "episode/return", sys.maxsize) or 0.0,
        }
        for window in (rows[first : first + size] for first in range(0, len(rows), size))
    ]


def write_history(folder: Path, history: History, name: str = HISTORY_FILE) -> None:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(key for row in history for key in row)))
    writer.writeheader()
    writer.writerows(history)
    with atomic_write(folder / name) as file:
        file.write(text.getvalue().encode())


def read_history(folder: Path, name: str = HISTORY_FILE) -> History:
    """The numbers of each row. The file may be a program's own, with text in it too."""
    with (folder / name).open(newline="", encoding="utf-8-sig", errors="replace") as file:
        try:
            return [dict(_numbers_in(row)) for row in csv.DictReader(file, skipinitialspace=True)]
        except csv.Error as error:
            raise InputError(
                f"{folder / name} is no CSV file: {error}. Check its quotes."
            ) from None


def _numbers_in(row: dict[str, str]) -> Iterator[tuple[str, float]]:
    for key, text in row.items():
        with contextlib.suppress(ValueError, TypeError):
            yield key, float(text)


class HistoryLog:
    """A history beside the checkpoints. Each adds only its new rows, and notes where they end."""

    def __init__(self, folder: Path) -> None:
        self._path, self._rows, self._size, self._checksum = folder / HISTORY_LOG, 0, 0, 0

    def extend(self, history: History, rows: int) -> list[int]:
        """Up to that many `rows`. Returns what `go_back_to` needs."""
        if new := "".join(f"{json.dumps(row)}\n" for row in history[self._rows : rows]).encode():
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("ab") as file:
                file.truncate(self._size)  # An interrupted process may have written further.
                file.write(new)
                file.flush()
                os.fsync(file.fileno())
            size, checksum = self._size + len(new), zlib.crc32(new, self._checksum)
            self._rows, self._size, self._checksum = rows, size, checksum
        return [self._size, self._checksum]

    def go_back_to(self, end: list[int]) -> History:
        size, checksum = end
        content = self._path.read_bytes()[:size] if self._path.exists() else b""
        if (len(content), zlib.crc32(content)) != (size, checksum):
            raise Unreadable(f"{self._path} is damaged or missing.")
        history = list(map(json.loads, content.splitlines()))
        self._rows, self._size, self._checksum = len(history), size, checksum
        return history
