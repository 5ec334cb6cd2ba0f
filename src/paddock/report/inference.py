"""What a few seeds can show: intervals, tests and the probability of improvement.

The estimate is the interquartile mean (IQM), after Agarwal et al. (2021). Their bootstrap is too
narrow for few runs, so intervals and tests are Student's t for trimmed means (Yuen 1974).
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from paddock.studies.presentation import Interval

SIGNIFICANCE = 0.05
# Once runs are trimmed, a nominal 95% covers only 94% of normal samples, and 96% covers 95%.
_LEVEL, _LEVEL_IF_TRIMMED = 0.95, 0.96
_OF_A_MEDIAN_OF_FOUR = 0.298
"""Its variance, for normal scores whose own is 1."""
Scores = Sequence[float]
"""One for each seed. That of a failed run is infinitely bad."""


class Difference(NamedTuple):
    interval: Interval
    p: float | None
    """Two-sided. None for a single seed."""
    improvement: float
    """The probability that one run beats one of the other's. A tie counts half."""


class _Estimate(NamedTuple):
    value: float
    variance: float
    """Of the value. NaN if it cannot be told."""
    freedom: int
    level: float


def interquartile_mean(scores: Scores) -> float:
    """A quarter, rounded down, is left out at each end."""
    return _estimate(scores).value


def with_interval(scores: Scores, *, trims: bool = True) -> Interval:
    """The IQM, or else the mean, with its 95% interval. Its ends are infinite if there is none."""
    return _interval(*_estimate(scores, trims))


def difference(
    scores: Scores, others: Scores, *, lower_is_better: bool = False, trims: bool = True
) -> Difference:
    """The IQM, or else the mean, of `scores` minus that of `others`, by Welch's test."""
    from scipy.special import stdtr  # It is slow to load, and most commands compare nothing.

    ours, theirs = _estimate(scores, trims), _estimate(others, trims)
    value, variance = ours.value - theirs.value, ours.variance + theirs.variance
    wins = np.greater.outer(scores, others).mean() + np.equal.outer(scores, others).mean() / 2
    improvement = float(1 - wins if lower_is_better else wins)
    if not variance > 0:
        p_of_ranks = _rank_test(scores, others) if min(len(scores), len(others)) > 1 else None
        return Difference(Interval(value, -math.inf, math.inf), p_of_ranks, improvement)
    freedom = variance**2 / sum(each.variance**2 / each.freedom for each in (ours, theirs))
    p = float(2 * stdtr(freedom, -abs(value) / math.sqrt(variance)))
    return Difference(_interval(value, variance, freedom, _LEVEL), p, improvement)


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Corrected, so that the chance of any false finding among them is at most a test's own."""
    tested = sorted((p, at) for at, p in enumerate(p_values) if p is not None)
    corrected, largest = list(p_values), 0.0
    for rank, (p, at) in enumerate(tested):
        corrected[at] = largest = max(largest, min(p * (len(tested) - rank), 1))
    return corrected


def for_json(value: float | None) -> float | None:
    """Without the last digits, which are rounding errors. JSON has no infinite number."""
    return float(f"{value:.12g}") if value is not None and math.isfinite(value) else None


def _rank_test(scores: Scores, others: Scores) -> float:
    """For equal or infinite scores, which have no variance. Three seeds can show nothing."""
    from scipy import stats

    method = stats.PermutationMethod(rng=np.random.default_rng(0))
    return float(stats.mannwhitneyu(scores, others, method=method).pvalue)


def _estimate(scores: Scores, trims: bool = True) -> _Estimate:
    ranked, trimmed = np.sort(scores), len(scores) // 4 if trims else 0
    kept = ranked[trimmed : len(ranked) - trimmed]
    variance, freedom = math.nan, len(kept) - 1
    if (
        trimmed and len(ranked) == 4
    ):  # Two kept runs would make the interval wider than that of three.
        is_finite, freedom = np.isfinite(ranked).all(), 3
        variance = (
            _OF_A_MEDIAN_OF_FOUR * float((ranked - kept[0]).var(ddof=1)) if is_finite else variance
        )
    elif freedom and np.isfinite(kept).all():
        winsorised = ranked.clip(kept[0], kept[-1]) - kept[0]
        variance = float(winsorised.var() * len(ranked) / (len(kept) * freedom))
    return _Estimate(
        float(kept.mean()), variance, freedom, _LEVEL_IF_TRIMMED if trimmed else _LEVEL
    )


def _interval(value: float, variance: float, freedom: float, level: float) -> Interval:
    """Equal scores, as at a task's ceiling, would claim certainty."""
    from scipy.special import stdtrit

    reach = float(stdtrit(freedom, (1 + level) / 2)) * math.sqrt(variance) if variance > 0 else None
    if reach is None:
        return Interval(value, -math.inf, math.inf)
    return Interval(value, value - reach, value + reach)
