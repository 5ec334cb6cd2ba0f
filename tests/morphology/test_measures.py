"""Passive stability, the cost of work and the time to learn."""

import math

import numpy as np
import pytest
from unimals import QUADRUPED, body, limb, vector_env_in

from paddock.studies.morphology.measures import (
    cost_of_work,
    is_stable,
    percent_of_life_to_reach,
    upper_quartile,
)

POLE = body(limb("centre", 0, 180, 0.4, limb("tip", 0, 180, 0.4)))


@pytest.mark.parametrize(("genome", "stands"), [(QUADRUPED, True), (POLE, False)])
def test_a_body_is_stable_if_an_episode_without_control_sees_no_fall(genome, stands):
    envs = vector_env_in("FT", 1, genome)
    falls = [envs.step(np.zeros((1, envs.model.nu)))[2][0] for _ in range(400)]
    assert is_stable(genome) == (not any(falls)) == stands


def test_the_cost_of_work_is_torque_over_weight_and_reward():
    first = {"effort": 981.0, "mass_kg": 10.0, "fitness": 5.0}
    second = {"effort": 1962.0, "mass_kg": 10.0, "fitness": -2.0}
    assert cost_of_work([first]) == pytest.approx(2)
    assert cost_of_work([first, second, {"error": "It blew up."}]) == pytest.approx(30 / 3)
    assert cost_of_work([second]) == cost_of_work([]) == math.inf


def test_a_body_that_never_learns_counts_with_its_whole_life():
    founders = [{"training_fitness": each} for each in (0, 1, None, 2, 4, 9)]
    assert (level := upper_quartile([*founders, {"error": "It blew up."}])) == 4
    quick, never = ({"samples": [10, 20, 40], "task": e} for e in ([None, 5, 2], [1, 2, 3]))
    assert percent_of_life_to_reach(level, [quick]) == 50
    assert percent_of_life_to_reach(level, [quick, never, None]) == pytest.approx(250 / 3)
