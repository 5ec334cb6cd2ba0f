"""Optimise the posterior, and test it on fresh environments."""

import logging
from pathlib import Path
from typing import Any

import numpy as np

from paddock.figures import save_figure
from paddock.files import hash_json, read_versioned, save_gif, write_json
from paddock.runtime import heartbeat
from paddock.seeds import stream
from paddock.store.steps import Result, Step
from paddock.studies.pac_bayes.arrays import read_costs, save_hashed
from paddock.studies.pac_bayes.bounds import FORMS, certify, kl_inverse, optimise, rounded_up
from paddock.studies.pac_bayes.matrix import joined
from paddock.studies.pac_bayes.plots import plot_bounds
from paddock.studies.pac_bayes.policies import policies_before
from paddock.studies.pac_bayes.robot import make_robot, roll_out
from paddock.studies.pac_bayes.settings import RobotSettings

log = logging.getLogger(__name__)
CERTIFICATE_FORMAT = 1
_POINTS, _FRAME_MS = 12, 100


def _costs_before(step: Step) -> np.ndarray:
    return read_costs(step.after["matrix"][0] / "costs.npy")


def choose_posterior(step: Step) -> Result:
    found = certify(_costs_before(step), step.settings["delta"])
    [policies], [matrix] = step.earlier("policies"), step.earlier("matrix")
    sources = {
        "robot": step.settings["robot"],
        "seeds": step.settings["seeds"],
        "policies_digest": policies.result().digest,
        "costs_digest": matrix.result().digest,
        **matrix.result().metrics,
    }
    log.info("%s: the bound is %s.", step.experiment_folder.name, rounded_up(found["kl_inverse"]))
    stored = {"format": CERTIFICATE_FORMAT, "bound": found["kl_inverse"], **sources, **found}
    write_json(step.folder / "certificate.json", stored)
    save_hashed(step.folder / "posterior.npy", np.array(found["posterior"]))
    keys = ("bound", *FORMS, "empirical_cost", "kl", "delta", "environments", "policies")
    metrics = {key: stored[key] for key in keys}
    return Result(hash_json(stored), metrics, ["certificate.json", "posterior.npy"])


def _posterior_before(step: Step) -> np.ndarray:
    path = step.after["posterior"][0] / "certificate.json"
    return np.array(read_versioned(path, CERTIFICATE_FORMAT)["posterior"])


def put_to_test(step: Step) -> Result:
    """The test cost is the expectation over the posterior's draw, which is what the bound is of."""
    delta, (tested, failed) = step.settings["delta"], joined(step.after["tests"])
    by_environment = tested @ _posterior_before(step)
    metrics = {
        "test_cost": float(by_environment.mean()),
        "test_error": float(by_environment.std() / np.sqrt(len(tested))),
        "test_environments": len(tested),
        "test_rollouts_failed": failed,
    }
    if step.after["untrained"]:
        untrained, _ = joined(step.after["untrained"])
        # No choice was made on these environments, so their mean is a fair test of that prior.
        metrics["untrained_test_cost"] = float(untrained.mean(dtype=float))
        metrics["untrained_bound"] = optimise(kl_inverse, untrained, delta).bound
    heartbeat.report_progress(0)
    curve = _curve(_costs_before(step), tested.mean(axis=0, dtype=float), delta)
    stored = {"format": CERTIFICATE_FORMAT, "seeds": step.settings["seeds"], **metrics}
    write_json(step.folder / "test.json", stored | {"by_environments": curve})
    digest = hash_json([save_hashed(step.folder / "test_costs.npy", tested), stored])

    title = step.settings["robot"]["name"]
    figure = plot_bounds(curve, metrics.get("untrained_test_cost"), delta, title)
    files = ["test.json", "test_costs.npy", *save_figure(figure, step.folder, "bound")]
    try:
        if film(step, step.settings["seeds"]["first_seed"], step.folder / "rollout.gif"):
            files.append("rollout.gif")
    except Exception as error:  # Mending the robot's module would discard all its rollouts.
        heartbeat.announce("film_failed", warning=f"The robot's `film` failed: {error!r}")
    return Result(digest, metrics, files)


def _curve(costs: np.ndarray, test_means: np.ndarray, delta: float) -> list[dict[str, Any]]:
    """What the first rows alone would have certified."""
    sizes = np.geomspace(max(len(costs) / 100, min(len(costs), 8)), len(costs), _POINTS)
    curve = []
    for size in sorted(set(sizes.round().astype(int).tolist())):
        found = certify(costs[:size], delta)
        test_cost = float(test_means @ found["posterior"])
        curve.append({key: found[key] for key in ("environments", *FORMS)} | {"test": test_cost})
        heartbeat.beat()
    return curve


def film(step: Step, seed: int, path: Path) -> tuple[int, float] | None:
    """A policy drawn from the posterior, as in use, in the environment of `seed`.

    Returns its number and its cost, or None if the robot makes no films.
    """
    robot: Any = make_robot(RobotSettings.parse(step.settings["robot"]))
    if not hasattr(robot, "film"):
        return None
    posterior = _posterior_before(step)
    drawn = int(stream(seed, "deployment").choice(len(posterior), p=posterior))
    policy = policies_before(step)[drawn]
    with heartbeat.waiting():  # A robot need not beat while it draws.
        save_gif([each.quantize() for each in robot.film(seed, policy)], _FRAME_MS, path)
    return drawn, float(roll_out(robot, seed, policy[None])[0])
