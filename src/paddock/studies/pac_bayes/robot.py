"""What the study asks of a robot, and holds it to."""

import inspect
import os
from typing import Protocol

import numpy as np

from paddock.config.factories import resolve
from paddock.errors import InputError
from paddock.runtime import heartbeat
from paddock.studies.pac_bayes.settings import BUILT_IN, RobotSettings

FAILED_COST = 1.0


class Robot(Protocol):
    """It may also have `film(seed, policy)`, which returns PIL images of one rollout at 10 Hz."""

    weights: int
    """Of a policy."""

    def costs(self, seed: int, policies: np.ndarray) -> np.ndarray:
        """For each row of weights, a cost from 0 to 1 in this environment. NaN if it failed.

        Each rollout starts from a full reset: its cost depends only on the seed and its policy.
        """


def make_robot(settings: RobotSettings) -> Robot:
    if (name := settings.name) in BUILT_IN:
        kind = resolve(f"paddock.studies.pac_bayes.robots.{name}:{name.title()}")
        return kind(BUILT_IN[name].parse(settings.arguments))
    factory, arguments = resolve(name), dict(settings.arguments)
    if settings.uses_torch:
        arguments["device"] = os.getenv("PADDOCK_DEVICE", "cpu")
    try:
        inspect.signature(factory).bind(**arguments)
    except TypeError as error:
        raise InputError(f"Setting 'robot.arguments' does not suit {name}: {error}.") from None
    robot = factory(**arguments)
    weights = getattr(robot, "weights", None)
    if not (isinstance(weights, int | np.integer) and weights > 0 and hasattr(robot, "costs")):
        raise InputError(
            f"Setting 'robot.name': what {name} makes needs `weights`, which is how many a policy "
            "has, and `costs(seed, policies)`."
        )
    return robot


def roll_out(robot: Robot, seed: int, policies: np.ndarray) -> np.ndarray:
    """Its costs, checked. Those that failed are still NaN."""
    unchangeable = policies.view()
    unchangeable.flags.writeable = False
    costs = np.asarray(robot.costs(seed, unchangeable), float)
    if costs.shape != (len(policies),):
        raise InputError(
            f"The robot must give one cost for each of {len(policies)} policies, but for seed "
            f"{seed} it gave the shape {costs.shape}."
        )
    if len(outside := np.flatnonzero((costs < 0) | (costs > 1))):
        raise InputError(
            f"The robot gave policy {outside[0]} a cost of {costs[outside[0]]} for seed {seed}. "
            "The bound holds only for costs from 0 to 1: clip them, or scale them by a constant."
        )
    return costs.astype(np.float32)


def roll_out_or_fail(robot: Robot, seed: int, policies: np.ndarray) -> np.ndarray:
    """All fail in an environment that has killed this process's predecessors more than once."""
    if heartbeat.is_fatal(work := f"environment {seed}"):
        warning = f"Environment {seed} keeps crashing the robot. It costs every policy 1."
        heartbeat.announce("environment_failed", seed=seed, warning=warning)
        return np.full(len(policies), np.nan, np.float32)
    with heartbeat.working_on(work):
        return roll_out(robot, seed, policies)


def require_full_reset(robot: Robot, seed: int, policies: np.ndarray, costs: np.ndarray) -> None:
    """A spot check: `costs` must come out again, in the opposite order and after other rollouts."""
    again = roll_out(robot, seed, np.ascontiguousarray(policies[::-1]))[::-1]
    if len(differing := np.flatnonzero(~np.isclose(again, costs, atol=1e-4, equal_nan=True))):
        at = differing[0]
        raise InputError(
            f"The robot gave policy {at} a cost of {costs[at]:.4f} for seed {seed}, and later "
            f"{again[at]:.4f}. A cost may depend only on the seed and the policy: start every "
            "rollout from a full reset, with the same random numbers whatever its row."
        )
