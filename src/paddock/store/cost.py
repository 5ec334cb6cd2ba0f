"""What steps have cost."""

import contextlib
import math
import threading
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from paddock.errors import InputError
from paddock.files import read_versioned, write_json
from paddock.store.steps import RESULT_FORMAT, Step

_FILE = "cost.json"
# A job that is killed outright goes uncounted for at most this long.
_NOTE_EVERY_S = 15.0


class JobTime(NamedTuple):
    """One job's time at a step."""

    start: float
    end: float
    cores: int


@contextlib.contextmanager
def metered(step: Step) -> Iterator[None]:
    earlier, start, is_over = _shifts(step.folder), time.time(), threading.Event()
    cores = step.cores * step.needs.nodes

    def keep_notes() -> None:
        is_last = False
        while not is_last:
            is_last = is_over.wait(_NOTE_EVERY_S)
            shifts = [*earlier, JobTime(start, time.time(), cores)]
            with contextlib.suppress(OSError):  # The work itself reports a full disk.
                stored = {"format": RESULT_FORMAT, "shifts": shifts}
                write_json(step.folder / _FILE, stored, durable=False)

    (writer := threading.Thread(target=keep_notes, daemon=True)).start()
    try:
        yield
    finally:
        is_over.set()
        writer.join()


def _shifts(folder: Path) -> list[JobTime]:
    try:
        return [JobTime(*each) for each in read_versioned(folder / _FILE, RESULT_FORMAT)["shifts"]]
    except (FileNotFoundError, InputError):  # It is not synced, so a power cut can empty it.
        return []


def cost_of(folders: Iterable[Path]) -> dict[str, float]:
    """The cores that jobs held times their time, and the time in which at least one was running."""
    shifts = sorted(shift for folder in folders for shift in _shifts(folder))
    clock_s, covered_until = 0.0, -math.inf
    for start, end, _ in shifts:
        clock_s += max(end - max(start, covered_until), 0)
        covered_until = max(covered_until, end)
    core_s = sum((end - start) * cores for start, end, cores in shifts)
    return {"core_minutes": round(core_s / 60, 2), "clock_minutes": round(clock_s / 60, 2)}


def duration(minutes: float, of: str = "") -> str:
    """Such as "3.5 core-hours", where it is `of` "core-"."""
    amount, unit = (minutes, "minutes") if minutes < 120 else (minutes / 60, "hours")
    if minutes < 1:
        amount, unit = 60 * minutes, "seconds"
    return f"{amount:,.{int(amount < 10)}f} {of}{unit}"
