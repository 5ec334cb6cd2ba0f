"""The bounds: against published figures, a general solver, and problems with a known truth."""

import json
import re

import numpy as np
import pytest
from helpers import paddock
from scipy.optimize import brentq, minimize
from scipy.special import softmax
from scipy.stats import entropy

from paddock.errors import InputError
from paddock.studies.pac_bayes import bounds
from paddock.studies.pac_bayes.arrays import read_costs
from paddock.studies.pac_bayes.bounds import FORMS, certify, kl_inverse, optimise


def test_the_published_quadrotor_figures(real_data, tmp_path):
    text = (real_data / "pac-bayes/README.md").read_text().partition("Column means at")[2]
    means = np.array(re.findall(r"0\.\d{6}", text), np.float32)
    np.save(tmp_path / "C.npy", np.tile(means, (4000, 1)))
    found = json.loads(paddock("bound", tmp_path / "C.npy", "--json").stdout)
    assert [found[key] for key in FORMS] == pytest.approx([0.2180, 0.2155, 0.2111], abs=1e-4)
    assert (np.argmax(found["posterior"]), round(max(found["posterior"]), 4)) == (44, 0.0584)


def by_the_book(name, posterior, costs, delta):
    count, cost = len(costs), posterior @ costs.mean(axis=0)
    kl = entropy(posterior, np.ones(len(posterior)))
    term = (kl + np.log(2 * np.sqrt(count) / delta)) / (2 * count)
    if name == "kl_inverse":
        return brentq(lambda q: entropy([cost, 1 - cost], [q, 1 - q]) - 2 * term, cost, 1 - 1e-12)
    return cost + term**0.5 if name == "mcallester" else ((cost + term) ** 0.5 + term**0.5) ** 2


@pytest.mark.parametrize("name", FORMS)
@pytest.mark.parametrize(("count", "spread"), [(30, 0.4), (2000, 0.01), (300, 0.1)])
def test_no_posterior_on_the_simplex_does_better(name, count, spread):
    random = np.random.default_rng(count)
    costs = random.random((count, 6)) * (0.3 + spread * random.random(6))
    ours = optimise(FORMS[name], costs, 0.05)
    assert ours.bound == pytest.approx(by_the_book(name, ours.posterior, costs, 0.05), abs=1e-9)
    solved = minimize(lambda x: by_the_book(name, softmax(x), costs, 0.05), np.zeros(6), tol=1e-9)
    assert solved.fun - 1e-4 < ours.bound < solved.fun + 1e-9


@pytest.mark.filterwarnings("error")
def test_the_edges():
    perfect = certify(np.zeros((100, 3)), 0.01)
    assert perfect["kl_inverse"] == pytest.approx(1 - (0.01 / 20) ** (1 / 100))
    assert perfect["posterior"] == pytest.approx([1 / 3] * 3)
    assert certify(np.ones((100, 7)), 0.01)["kl_inverse"] == 1
    assert certify(np.array([[0, 1]] * 100), 0.01)["posterior"] == pytest.approx([1, 0], abs=1e-6)
    assert 0.5 < certify(np.full((1, 1), 0.5), 0.5)["kl_inverse"] < 1


def share_of_wrong_bounds(trials, delta):
    """The policies are nearly alike, so a posterior that trusts the sample picks a lucky one."""
    random, wrong = np.random.default_rng(0), 0
    for _ in range(trials):
        truth = random.uniform(0.3, 0.33, 40)
        found = optimise(kl_inverse, random.random((60, 40)) < truth, delta)
        wrong += found.posterior @ truth > found.bound
    return wrong / trials


@pytest.mark.parametrize("trials", [40, pytest.param(2000, marks=pytest.mark.soak)])
def test_it_fails_no_more_often_than_delta_allows_but_would_without_its_term(trials, monkeypatch):
    assert share_of_wrong_bounds(trials, delta=0.05) <= 0.05
    monkeypatch.setattr(bounds, "complexity_of", lambda kl, *_: 0 * kl)
    assert share_of_wrong_bounds(20, delta=0.05) > 0.5


@pytest.mark.parametrize(
    ("value", "named"), [(np.nan, "NaN"), (1.25, "1.25"), (-0.5, "-0.5"), (np.inf, "inf")]
)
def test_an_unsound_entry_is_named(tmp_path, value, named):
    costs = np.zeros((9, 4), np.float32, order="F")
    costs[7, 2] = costs[8, 0] = value
    np.save(tmp_path / "C.npy", costs)
    with pytest.raises(InputError, match=rf"C\.npy: entry \[7, 2\] .* is {named}, and 1 more"):
        read_costs(tmp_path / "C.npy")


def test_what_is_no_matrix_is_refused(tmp_path):
    path = tmp_path / "C.npy"
    for array, message in [
        (np.zeros(5), "a column for each policy"),
        (np.zeros((0, 5)), "a row for each environment"),
        (np.array([["0.1"]]), "real numbers"),
        (np.array([[{}]]), "not a whole .npy file"),
    ]:
        np.save(path, array)
        with pytest.raises(InputError, match=message):
            read_costs(path)
    np.save(path, np.zeros((50, 50)))
    for content in (path.read_bytes()[:-8], b"", b"0.1,0.2\n"):
        path.write_bytes(content)
        with pytest.raises(InputError, match=r"not a whole \.npy file"):
            read_costs(path)
    done = paddock("bound", path, "--delta", "1")
    assert done.returncode and done.stdout.startswith("Error: --delta is 1.0")
