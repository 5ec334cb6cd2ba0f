"""Correct a step's estimate of its time by what similar steps have taken here."""

import contextlib
import functools
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from paddock.config.validation import flatten
from paddock.store.cost import cost_of
from paddock.store.needs import START_MIN
from paddock.store.steps import RESULT_FILE, Step

_NEWEST, _MOST_SIMILAR = 100, 3
# A far shorter step is mostly its start, and says little about a rate.
_LEAST_SHARE_OF_WORK, _LEAST_MEASURED_MIN = 0.02, 3 * START_MIN
_IGNORED = ("seed", "algo.total_samples")


class _Measured(NamedTuple):
    settings: dict[str, Any]
    device: str
    work_core_minutes: float
    correction: float


class MeasuredRates:
    """It reads each kind's finished steps once."""

    def __init__(self) -> None:
        self._of_kind = functools.cache(_measured)

    def applied_to(self, step: Step) -> Step:
        own, work = flatten(step.settings), step.needs.work_core_minutes
        if not work:
            return step

        def distance(other: _Measured) -> int:
            keys = (own.keys() | other.settings.keys()).difference(_IGNORED)
            return sum(own.get(key) != other.settings.get(key) for key in keys)

        usable = [
            (distance(each), each.correction)
            for each in self._of_kind(step.folder.parent, step.kind)
            if each.device == step.site.device
            and each.work_core_minutes >= _LEAST_SHARE_OF_WORK * work
            and each.settings.keys() >= {key for key in own if "." not in key}
            and each.settings.get("env.id") == own.get("env.id")
            and each.settings.get("algo.name") == own.get("algo.name")
        ]
        if not usable:
            return step
        nearest = [correction for apart, correction in usable if apart == min(usable)[0]]
        return replace(step, needs=replace(step.needs, correction=median(nearest[:_MOST_SIMILAR])))


def _measured(home: Path, kind: str) -> list[_Measured]:
    """The newest first."""
    found, finished = [], list(home.glob(f"{kind}-*/{RESULT_FILE}"))
    with contextlib.suppress(FileNotFoundError):  # `paddock clean` may be at work.
        finished.sort(key=lambda each: each.stat().st_mtime, reverse=True)
    for path in finished[:_NEWEST]:
        with contextlib.suppress(OSError, ValueError):
            step = Step.load(path.parent)
            minutes, work = cost_of([step.folder])["core_minutes"], step.needs.work_core_minutes
            # These did only a part of the work that they were planned for.
            is_partial = step.may_continue or {"stopped_early", "diverged"} & {
                *step.result().metrics
            }
            if work and minutes >= _LEAST_MEASURED_MIN and not is_partial:
                correction = (minutes - START_MIN) / work
                found.append(_Measured(flatten(step.settings), step.site.device, work, correction))
    return found
