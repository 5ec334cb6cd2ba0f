"""A worker's part in learning the prior: roll out mirrored policies, and estimate the gradient."""

from typing import Any

import numpy as np

from paddock.runtime import heartbeat
from paddock.runtime.parallel.driver import WorkerFunction
from paddock.seeds import stream
from paddock.store.steps import Step
from paddock.studies.pac_bayes.robot import FAILED_COST, make_robot, roll_out_or_fail
from paddock.studies.pac_bayes.settings import PriorSettings, RobotSettings


def advantages_of(costs: np.ndarray, ranked: bool) -> np.ndarray:
    """Lower is better. Ranks weigh only the better half (Wierstra et al., 2014)."""
    if ranked:
        from scipy.stats import rankdata  # Slow to load.

        ranks = rankdata(costs)  # Ties share theirs.
        utilities = np.maximum(0, np.log(len(costs) / 2 + 1) - np.log(ranks))
        costs = -utilities / utilities.sum()
    return (costs - costs.mean()).astype(np.float32)


def gradient_of(noise: np.ndarray, sigma: np.ndarray, advantages: np.ndarray) -> np.ndarray:
    """Of the cost by `mu` and by `logvar`. `advantages` are of `noise`, and then of -`noise`."""
    plus, minus = advantages.reshape(2, -1) / len(advantages)
    return np.array([(plus - minus) @ noise / sigma, (plus + minus) @ (noise**2 - 1) / 2])


def make_worker(step: Step) -> WorkerFunction:
    settings, seed = PriorSettings.parse(step.settings["prior"]), step.settings["seed"]
    robot = make_robot(RobotSettings.parse(step.settings["robot"]))

    def answer(task: dict[str, Any]) -> tuple[np.ndarray, float, int]:
        """Sums over the task's draws: of the gradient, the mean cost and the failed rollouts."""
        mu, sigma = task["prior"][0], np.exp(task["prior"][1] / 2)
        gradient, cost, failed = np.zeros_like(task["prior"]), 0.0, 0
        for draw in task["draws"]:
            noise = stream(seed, "prior", draw).standard_normal((settings.pairs, len(mu)), "f4")
            policies = np.concatenate([mu + (spread := sigma * noise), mu - spread])
            environment = settings.seeds[draw % settings.environments]
            costs = roll_out_or_fail(robot, environment, policies)
            failed += int(np.isnan(costs).sum())
            costs = np.nan_to_num(costs, nan=FAILED_COST)
            gradient += gradient_of(noise, sigma, advantages_of(costs, settings.ranked))
            cost += float(costs.mean())
            heartbeat.beat()
        return gradient, cost, failed

    return answer
