"""The PAC-Bayes study, and how its results are shown."""

from paddock.studies.pac_bayes.plan import plan
from paddock.studies.presentation import (
    Failures,
    Presentation,
    Published,
    Results,
    Table,
    films_and_curves,
)
from paddock.studies.study import Metrics, Score, Study

_SOURCE = "Veer and Majumdar 2020", "https://github.com/irom-lab/PAC-Vision-Planning"
# The bound, the test cost, and the size of the matrix. The quadrotor's are of the published one.
_THEIRS = {
    "quadrotor": ("0.2111", "0.184", "4,000 x 50"),
    "minitaur": ("about 0.2", "about 0.2", "2,000 x 50"),
}
_NO_CERTIFICATE = (
    "No figure here is a certificate: each run's holds alone, and the best of K may fail K times "
    "as often."
)
_BOUNDS = {
    "kl_inverse": "kl-inverse bound",
    "quadratic": "Quadratic bound",
    "mcallester": "McAllester bound",
    "untrained_bound": "Untrained prior: best bound",
}
_COSTS = {
    "empirical_cost": "Cost in the certificate's environments",
    "test_cost": "Cost in fresh environments",
    "test_error": "Its standard error",
    "untrained_test_cost": "Untrained prior: cost",
}


def present(results: Results) -> Presentation:
    from paddock.studies.pac_bayes.bounds import rounded_up  # SciPy is slow to load.

    metrics = results.metrics
    bounds = {key: float(rounded_up(metrics[key])) for key in _BOUNDS if key in metrics}
    shown, known = metrics | bounds, _BOUNDS | _COSTS
    table = Table(
        "certificate",
        f"From {metrics['environments']:,} environments and {metrics['policies']} policies, and "
        f"tested in {metrics['test_environments']:,}. Bounds are rounded up.",
        {"Figure": "", "Value": ".4f"},
        [[known[key], shown[key]] for key in known if key in shown],
    )
    rollouts = metrics["policies"] * (metrics["environments"] + metrics["test_environments"])
    failed = metrics["rollouts_failed"] + metrics["test_rollouts_failed"]
    return Presentation(
        f"With probability {1 - metrics['delta']:g}, the expected cost is at most "
        f"{rounded_up(metrics['bound'])}. In fresh environments it is {metrics['test_cost']:.4f}.",
        [table],
        {
            "rollout.gif": "A policy drawn from the posterior, in the first test environment.",
            "bound.png": "What fewer environments would have certified.",
        },
        _published(results, rounded_up(metrics["bound"])),
        Failures(int(failed), int(rollouts), "rollouts"),
        films_and_curves(results),
    )


def _published(results: Results, bound: str) -> Published | None:
    robot, metrics = results.settings["robot"]["name"], results.metrics
    if robot not in _THEIRS:
        return None
    size = f"{metrics['environments']:,} x {metrics['policies']}"
    ours = bound, f"{metrics['test_cost']:.4f}", size
    return Published(
        *_SOURCE,
        "The bound's form is the same. The robot is simulated by other code and has another "
        "prior, so each certificate holds for its own simulator alone."
        + " Their figures were not checked against the paper's text."
        * (robot != "quadrotor"),
        list(
            zip(
                ("Bound", "Test cost", "Environments x policies"), _THEIRS[robot], ours, strict=True
            )
        ),
    )


STUDY = Study(
    "PAC-Bayes certificate",
    plan,
    Score("bound", lower_is_better=True, caveat=_NO_CERTIFICATE),
    present,
    curve=("iteration", "cost"),
    player="paddock.studies.pac_bayes.player:play",
    metrics=Metrics(
        lower_is_better=[*_BOUNDS, *_COSTS, "bound", "rollouts_failed", "test_rollouts_failed"],
        others=["kl", "delta", "environments", "policies", "test_environments"],
    ),
    test_keys=("robot", "test"),
)
