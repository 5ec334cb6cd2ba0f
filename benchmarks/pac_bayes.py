"""How fast the robots fill a cost matrix, with their worlds' making included."""

import functools
import time
from collections.abc import Iterator

import numpy as np
from common import Figure, medians

from paddock.studies.pac_bayes.robot import Robot, make_robot, roll_out
from paddock.studies.pac_bayes.settings import RobotSettings

_UNIT = "rollouts per CPU-second"


def _rate(robot: Robot, environments: int, *groups: np.ndarray) -> float:
    start_s = time.process_time()
    for seed in range(environments):
        for policies in groups:
            roll_out(robot, seed, policies)
    return environments * sum(map(len, groups)) / (time.process_time() - start_s)


def rollouts() -> Iterator[Figure]:
    """The originals need PyBullet and CUDA, so each peer is our robot without what it shares."""
    for name, environments, count in (("quadrotor", 40, 50), ("minitaur", 2, 8), ("biped", 4, 20)):
        robot = make_robot(RobotSettings(name=name))
        # From the untrained prior, whose policies have the least in common.
        policies = 2 * np.random.default_rng(0).standard_normal((count, robot.weights), np.float32)
        rate = functools.partial(_rate, robot, environments)
        ours, peer = medians(
            functools.partial(rate, policies), functools.partial(rate, *policies[:, None])
        )
        yield Figure(name.title(), _UNIT, ours, "one policy at a time", peer)
