"""Draw the policies, roll them out shard by shard, and join the shards into a cost matrix."""

import math
import time
from pathlib import Path

import numpy as np

from paddock.experiment.errors import InputError
from paddock.experiment.progress import ProgressMeter
from paddock.experiment.seeds import stream
from paddock.experiment.steps import Result, Step
from paddock.pac_bayes.arrays import read_array, read_prior_part, save_array
from paddock.pac_bayes.robot import FAILED_COST, make_robot, require_full_reset, roll_out
from paddock.pac_bayes.settings import RobotSettings, Seeds
from paddock.supervisor import pulse

POLICIES_FILE = "policies.npy"
_SHARD_FILE, _MOST_WEIGHTS = "costs.npy", 200_000_000


def draw_policies(step: Step) -> Result:
    """A policy depends on its number, and not on how many there are."""
    given, weights = step.settings, make_robot(RobotSettings.parse(step.settings["robot"])).weights
    if given["count"] * weights > _MOST_WEIGHTS:
        raise InputError(
            f"{given['count']:,} policies of {weights:,} weights are more than the "
            f"{_MOST_WEIGHTS:,} in all that paddock stores. Lower certificate.policies."
        )
    learnt = [folder / "prior.npz" for folder in step.after["prior"]] * 2
    if paths := step.files["prior"] or learnt:
        mu, logvar = map(read_prior_part, paths, ("mu", "logvar"), [weights] * 2)
    else:
        mu, logvar = np.zeros(weights), np.full(weights, 2 * math.log(given["sigma"]))
    streams = (stream(given["seed"], "policy", index) for index in range(given["count"]))
    policies = mu + np.exp(logvar / 2) * [each.standard_normal(weights, "f4") for each in streams]
    digest = save_array(step.folder / POLICIES_FILE, policies.astype(np.float32))
    return Result(digest, files=[POLICIES_FILE])


def policies_before(step: Step) -> np.ndarray:
    return np.load(step.after["policies"][0] / POLICIES_FILE)


def fill_shard(step: Step) -> Result:
    """Its file holds the rows so far, with NaN for a rollout that failed."""
    seeds, path = Seeds.parse(step.settings["seeds"]).seeds, step.folder / _SHARD_FILE
    robot, policies = make_robot(RobotSettings.parse(step.settings["robot"])), policies_before(step)
    rows = list(np.load(path)) if path.exists() else []
    meter = ProgressMeter(step.folder, len(rows), len(seeds), "environments")
    saved_s, unchecked = time.monotonic(), None
    try:
        pulse.report_progress(_count_sound(rows))
        for seed in seeds[len(rows) :]:
            if pulse.is_fatal(work := f"environment {seed}"):
                warning = f"Environment {seed} keeps crashing the robot. It costs every policy 1."
                pulse.announce("environment_failed", seed=seed, warning=warning)
                rows.append(np.full(len(policies), np.nan, np.float32))
            else:
                with pulse.working_on(work):
                    rows.append(roll_out(robot, seed, policies))
                unchecked = unchecked or (seed, rows[-1])
            if time.monotonic() - saved_s > step.site.checkpoint_every_s or len(rows) == len(seeds):
                save_array(path, np.array(rows))
                saved_s = time.monotonic()
                # Failures are no progress, or a robot that always crashes would get a matrix.
                pulse.report_progress(_count_sound(rows))
                meter.report(len(rows))
    finally:
        if rows:
            save_array(path, np.array(rows))
            pulse.report_progress(_count_sound(rows))
    try:
        if unchecked:
            require_full_reset(robot, unchecked[0], policies, unchecked[1])
    except InputError:
        path.unlink()  # Or repeating the command would pass these rows.
        raise
    return Result(digest="", files=[_SHARD_FILE])


def _count_sound(rows: list[np.ndarray]) -> int:
    return int((~np.isnan(rows)).any(axis=-1).sum()) if rows else 0


def joined(shards: list[Path]) -> tuple[np.ndarray, int]:
    """Their costs, and the number of rollouts that failed. Each of those costs the most."""
    costs = np.concatenate([read_array(folder / _SHARD_FILE) for folder in shards])
    return np.nan_to_num(costs, nan=FAILED_COST), int(np.isnan(costs).sum())


def join_shards(step: Step) -> Result:
    costs, failed = joined(step.after["shards"])
    digest = save_array(step.folder / "costs.npy", costs)
    return Result(digest, {"failed_rollouts": failed}, ["costs.npy"])
