"""Success rates with their intervals, from a suite's records."""

import math
from collections.abc import Sequence
from pathlib import Path
from statistics import NormalDist
from typing import Any, NamedTuple, Self

from paddock.files import read_versioned

RECORDS_FILE, RECORDS_FORMAT = "records.json", 1
_METHODS = {
    "cloning": "Cloning",
    "noise": "Cloning with noise",
    "dart": "DART",
    "dagger": "DAgger",
    "darb": "DA-RB",
}
NAMES = {
    **_METHODS,
    **{f"{key}_ensemble": f"{name}, ensemble" for key, name in _METHODS.items()},
    "expert": "Expert",
    "blind": "Blind follower",
}
Records = Sequence[dict[str, Any]]
_Z = NormalDist().inv_cdf(0.975)


def read_records(folder: Path) -> Records:
    return read_versioned(folder / RECORDS_FILE, RECORDS_FORMAT)["episodes"]


class Rate(NamedTuple):
    """In percent, with Wilson's 95% interval. `episodes` includes every failure."""

    success_rate: float
    low: float
    high: float
    episodes: int

    @classmethod
    def of(cls, records: Records, **wanted: str) -> Self:
        """Of those records that have the `wanted` values."""
        successes = [each["success"] for each in records if wanted.items() <= each.items()]
        count, share = len(successes), sum(successes) / len(successes)
        centre = (count * share + _Z**2 / 2) / (count + _Z**2)
        reach = _Z * math.sqrt(count * share * (1 - share) + _Z**2 / 4) / (count + _Z**2)
        rate, low, high = (round(100 * abs(e), 1) for e in (share, centre - reach, centre + reach))
        return cls(rate, low, high, count)
