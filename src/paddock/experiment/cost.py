"""What steps have cost, and what a plan is expected to."""

import contextlib
import math
import threading
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from paddock.experiment.errors import InputError
from paddock.experiment.files import read_versioned, write_json
from paddock.experiment.needs import Needs
from paddock.experiment.steps import STEP_FORMAT, Step
from paddock.experiment.study import Plan
from paddock.experiment.suites import SUITE

_FILE = "cost.json"
# A job that is killed outright goes uncounted for at most this long.
_NOTE_EVERY_S = 15.0
_WORTH_TELLING_CORE_MIN = 10


class Shift(NamedTuple):
    """One job's time at a step."""

    start: float
    end: float
    cores: int


@contextlib.contextmanager
def metered(step: Step) -> Iterator[None]:
    earlier, start, is_over = _shifts(step.folder), time.time(), threading.Event()
    cores = step.context["cores"] * step.context.get("needs", {}).get("nodes", 1)

    def keep_notes() -> None:
        is_last = False
        while not is_last:
            is_last = is_over.wait(_NOTE_EVERY_S)
            shifts = [*earlier, Shift(start, time.time(), cores)]
            with contextlib.suppress(OSError):  # The work itself reports a full disk.
                stored = {"format": STEP_FORMAT, "shifts": shifts}
                write_json(step.folder / _FILE, stored, durable=False)

    (clerk := threading.Thread(target=keep_notes, daemon=True)).start()
    try:
        yield
    finally:
        is_over.set()
        clerk.join()


def _shifts(folder: Path) -> list[Shift]:
    try:
        return [Shift(*each) for each in read_versioned(folder / _FILE, STEP_FORMAT)["shifts"]]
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


def forecast(name: str, plan: Plan, cores: int | None) -> str | None:
    """Of the steps that are not finished, if that is much. `cores` is None on a cluster."""
    left = {
        member: [Needs.of(step) for step in each.all_steps if not step.is_finished()]
        for member, each in (plan.members or {name: plan}).items()
    }
    minutes = {member: sum(e.expected_core_minutes for e in left[member]) for member in left}
    if (total := sum(minutes.values())) < _WORTH_TELLING_CORE_MIN:
        return None
    disk_gb = sum(each.disk_mb for needs in left.values() for each in needs) / 1000
    here = f" That is {duration(total / cores)} if it keeps {cores} cores busy." if cores else ""
    lines = [
        f"{name}: expect roughly {duration(total, 'core-')} and {disk_gb:,.1f} GB of disk.{here}"
    ]
    if plan.settings.study == SUITE:
        width = max(map(len, left))
        lines += [
            f"  {member:<{width}}  {duration(minutes[member], 'core-') if needs else 'finished'}"
            for member, needs in left.items()
        ]
    return "\n".join([*lines, "Ctrl-C stops it, and the same command resumes."])
