"""Intervals and tests, against SciPy and in seeded simulations."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from paddock.report.inference import difference, holm, interquartile_mean, with_interval

DRAWS = 3000


def coverage(draw, seeds):
    """Of the IQM that ever more such sweeps would give on average."""
    samples = draw(size=(DRAWS, seeds))
    truth = stats.trim_mean(draw(size=(100_000, seeds)), 0.25, axis=1).mean()
    return np.mean([each.low <= truth <= each.high for each in map(with_interval, samples)])


@pytest.mark.parametrize("seeds", [2, 3, 4, 5, 10])
def test_intervals_cover_and_equal_arms_are_rarely_called_different(seeds):
    rng = np.random.default_rng(seeds)
    normal, skewed = coverage(rng.normal, seeds), coverage(rng.exponential, seeds)
    pairs = rng.normal(size=(DRAWS, 2, seeds))
    alarms = np.mean([difference(*each).p < 0.05 for each in pairs])
    families = rng.normal(size=(DRAWS // 4, 5, seeds))
    corrected = [min(holm([difference(e, base).p for e in arms])) for base, *arms in families]
    among_four = np.mean(np.array(corrected) < 0.05)
    print(f"{seeds} seeds: {normal=:.1%} {skewed=:.1%} {alarms=:.1%} {among_four=:.1%}")
    assert 0.93 <= normal <= 0.97 and skewed > 0.85 and alarms <= 0.06 and among_four <= 0.06


@given(st.lists(st.floats(-1e6, 1e6), min_size=1, max_size=20))
def test_the_interquartile_mean_is_scipys_trimmed_one(scores):
    assert interquartile_mean(scores) == pytest.approx(stats.trim_mean(scores, 0.25), abs=1e-6)


@pytest.mark.parametrize("seeds", [2, 3, 5, 12])
def test_a_difference_is_scipys_trimmed_welch_test(seeds):
    ours, theirs = np.random.default_rng(0).normal([[1], [0]], [[1], [3]], (2, seeds))
    expected = stats.ttest_ind(ours, theirs, equal_var=False, trim=0.25)
    found = difference(ours, theirs)
    assert found.p == pytest.approx(expected.pvalue)
    assert found.interval[1:] == pytest.approx(expected.confidence_interval())
    assert found.improvement == stats.mannwhitneyu(ours, theirs).statistic / seeds**2
    assert difference(ours, theirs, lower_is_better=True).improvement == 1 - found.improvement


def test_three_seeds_get_students_interval():
    scores = [1.0, 2.0, 6.0]
    expected = stats.t.interval(0.95, 2, 3, stats.sem(scores))
    assert with_interval(scores) == pytest.approx((3, *expected))


def test_holm_multiplies_by_the_tests_that_are_left_and_keeps_their_order():
    assert holm([0.04, None, 0.01, 0.03]) == pytest.approx([0.06, None, 0.03, 0.06])


def test_no_interval_is_given_where_none_can_be_told():
    for scores in ([4.0], [4.0, 4.0, 4.0], [0.1] * 7):
        assert with_interval(scores)[1:] == (-math.inf, math.inf)
    assert difference([500], [9])[1:] == (None, 1)


def test_scores_at_a_ceiling_are_tested_by_their_ranks():
    assert difference([500] * 5, [9, 9, 9, 9, 12]).p == pytest.approx(2 / math.comb(10, 5))
    assert difference([500] * 3, [500] * 3).p == 1


def test_a_failed_run_ranks_last_and_is_not_dropped():
    assert with_interval([1.0, 2.0, 3.0, 4.0, -math.inf]) == with_interval([1, 2, 3, 4, -50.0])
    assert with_interval([2.0, 3.0, -math.inf]) == (-math.inf, -math.inf, math.inf)
    assert difference([2.0, 3.0, -math.inf], [0.0, 1.0, 1.5]).p > 0.5
