"""PAC-Bayes bounds over a finite set of policies with a uniform prior, each at its optimum.

All three follow from Maurer's inequality (2004), so they hold together, and for every posterior.
Each grows with the empirical cost and with the KL divergence. So its optimum is among the
posteriors that trade the two best, p ∝ exp(-β cost), and a search over β replaces a conic solver.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import rel_entr, softmax

Form = Callable[[Any, Any], Any]
"""A bound from the empirical cost and the complexity, which may be arrays."""
_LOG_BETAS = np.linspace(math.log(1e-4), math.log(1e14), 600)
_HALVINGS = 60


def mcallester(cost: Any, complexity: Any) -> Any:
    return cost + np.sqrt(complexity)


def quadratic(cost: Any, complexity: Any) -> Any:
    return (np.sqrt(cost + complexity) + np.sqrt(complexity)) ** 2


def kl_inverse(cost: Any, complexity: Any) -> Any:
    """The largest q with kl(cost, q) <= 2 complexity, rounded up."""
    low, high = cost, np.ones_like(cost)
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        is_within = rel_entr(cost, middle) + rel_entr(1 - cost, 1 - middle) <= 2 * complexity
        low, high = np.where(is_within, middle, low), np.where(is_within, high, middle)
    return high


FORMS: dict[str, Form] = {each.__name__: each for each in (mcallester, quadratic, kl_inverse)}


class Optimum(NamedTuple):
    bound: float
    posterior: np.ndarray
    empirical_cost: float
    kl: float


def complexity_of(kl: Any, environments: int, delta: float) -> Any:
    return (kl + math.log(2 * math.sqrt(environments)) - math.log(delta)) / (2 * environments)


def optimise(form: Form, costs: np.ndarray, delta: float) -> Optimum:
    """`costs` are environments by policies, from 0 to 1."""
    means = costs.mean(axis=0, dtype=np.float64)

    def posterior_at(log_beta: float) -> np.ndarray:
        return softmax(-math.exp(log_beta) * (means - means.min()))

    def terms_at(log_beta: float) -> tuple[float, float]:
        posterior = posterior_at(log_beta)
        kl = rel_entr(posterior, 1 / len(means)).sum()
        return min(float(posterior @ means), 1.0), max(float(kl), 0.0)  # Rounding may overstep.

    def bound_of(cost: Any, kl: Any) -> Any:
        return form(cost, complexity_of(kl, len(costs), delta))

    # A scan first, since the bound may have several minima.
    scanned = bound_of(*np.transpose([terms_at(each) for each in _LOG_BETAS]))
    at = int(scanned.argmin())
    around = _LOG_BETAS[[max(at - 1, 0), min(at + 1, len(_LOG_BETAS) - 1)]]
    refined = minimize_scalar(lambda x: float(bound_of(*terms_at(x))), bounds=around)
    best = refined.x if refined.fun < scanned[at] else _LOG_BETAS[at]
    return Optimum(float(bound_of(*terms_at(best))), posterior_at(best), *terms_at(best))


def rounded_up(bound: float) -> str:
    """So that what is shown is still a bound."""
    return f"{math.ceil(bound * 1e4) / 1e4:.4f}"


def certify(costs: np.ndarray, delta: float) -> dict[str, Any]:
    """`posterior` is that of `kl_inverse`, which is never the larger of any two."""
    optima = {name: optimise(form, costs, delta) for name, form in FORMS.items()}
    tightest = optima["kl_inverse"]
    return {
        **{name: each.bound for name, each in optima.items()},
        "empirical_cost": tightest.empirical_cost,
        "kl": tightest.kl,
        "delta": delta,
        "environments": costs.shape[0],
        "policies": costs.shape[1],
        "posterior": tightest.posterior.tolist(),
    }
