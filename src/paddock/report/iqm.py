"""The interquartile mean of runs, with a bootstrap interval, after Agarwal et al. (2021)."""

from collections.abc import Sequence

import numpy as np

from paddock.seeds import stream
from paddock.studies.presentation import Interval

RESAMPLES = 10_000


def interquartile_mean(scores: np.ndarray) -> np.ndarray:
    """Over the last axis. A quarter, rounded down, is left out at each end."""
    count = scores.shape[-1]
    return np.sort(scores)[..., count // 4 : count - count // 4].mean(axis=-1)


def with_interval(scores: Sequence[float | None], *, lower_is_better: bool = False) -> Interval:
    """With the 95% percentile interval. A run without a score ranks below all others.

    Its score counts as infinitely bad, so whatever depends on its value is infinite too.
    """
    worst = np.inf if lower_is_better else -np.inf
    ranked = np.sort([worst if score is None else score for score in scores])
    value = float(interquartile_mean(ranked))
    if len(ranked) == 1:  # Resampling one run would claim certainty.
        return Interval(value, -np.inf, np.inf)
    means = interquartile_mean(stream(0, "bootstrap").choice(ranked, (RESAMPLES, len(ranked))))
    # Interpolating between infinities would give NaN.
    low, high = (
        np.quantile(means, 0.025, method="lower"),
        np.quantile(means, 0.975, method="higher"),
    )
    return Interval(value, float(low), float(high))
