"""Roll the policies out shard by shard, and join the shards into a cost matrix."""

import logging
import time
from pathlib import Path

import numpy as np

from paddock.errors import InputError
from paddock.runtime import heartbeat
from paddock.runtime.progress import ProgressMeter
from paddock.store.steps import Result, Step
from paddock.studies.pac_bayes.arrays import read_array, save_hashed
from paddock.studies.pac_bayes.policies import policies_before
from paddock.studies.pac_bayes.robot import (
    FAILED_COST,
    make_robot,
    require_full_reset,
    roll_out_or_fail,
)
from paddock.studies.pac_bayes.settings import RobotSettings, Seeds

log = logging.getLogger(__name__)
_SHARD_FILE = "costs.npy"


def fill_shard(step: Step) -> Result:
    """Its file holds the rows so far, with NaN for a rollout that failed."""
    seeds, path = Seeds.parse(step.settings["seeds"]).seeds, step.folder / _SHARD_FILE
    robot, policies = make_robot(RobotSettings.parse(step.settings["robot"])), policies_before(step)
    rows = list(np.load(path)) if path.exists() else []
    meter = ProgressMeter(step.folder, len(rows), len(seeds), "environments")
    saved_s = time.monotonic()
    try:
        heartbeat.report_progress(_count_sound(rows))
        for seed in seeds[len(rows) :]:
            rows.append(roll_out_or_fail(robot, seed, policies))
            if time.monotonic() - saved_s > step.site.checkpoint_every_s or len(rows) == len(seeds):
                save_hashed(path, np.array(rows))
                saved_s = time.monotonic()
                # Failures are no progress, or a robot that always crashes would get a matrix.
                heartbeat.report_progress(_count_sound(rows))
                meter.report(len(rows))
    finally:
        if rows:
            save_hashed(path, np.array(rows))
            heartbeat.report_progress(_count_sound(rows))
    sound = [at for at, row in enumerate(rows) if not np.isnan(row).all()]
    try:
        for at in sound[:1] + sound[-1:]:  # Two, as a new process would get the first right anyway.
            require_full_reset(robot, seeds[at], policies, rows[at])
            heartbeat.beat()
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
    if failed == costs.size:
        raise InputError("Every rollout failed. The robot's `costs` gave only NaN, or crashed.")
    if failed:
        log.warning("Warning: %d of %d rollouts failed, and each costs 1.", failed, costs.size)
    digest = save_hashed(step.folder / "costs.npy", costs)
    return Result(digest, {"rollouts_failed": failed}, ["costs.npy"])
