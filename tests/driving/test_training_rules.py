"""The settings of `task` that shape a training episode."""

import numpy as np
import pytest
from scenario_routes import scenario, street_stage

from paddock.driving.env import DrivingVectorEnv

PENALTIES = {
    name: {"name": f"paddock.driving.penalties:{name}", "arguments": {"cost": cost}}
    for name, cost in {"failure": 7, "outside_lanes": 2}.items()
}


def make(folder, *scenarios, worlds=1, **task):
    stages = [street_stage(folder, *scenarios)] * worlds
    env = DrivingVectorEnv(town=stages, task=task, vehicles=0, walkers=0)
    env.reset(seed=0)
    return env


def ending_of(env, act):
    while True:
        *_, [terminated], [truncated], info = env.step(act())
        if terminated or truncated:
            return info["ending"][0], "terminated" if terminated else "truncated", info["reward"][0]


def test_a_jump_start_hands_over_within_a_scenario_and_pays_nothing(tmp_path):
    obstacle = scenario("ParkedObstacle", 60, '<distance value="40"/>')
    env = make(tmp_path, obstacle, worlds=100, jump_start=0.7)
    episodes = env.simulator.episodes
    at_m = episodes["progress_m"][episodes["steps"] > 0]
    # The scenario runs from 48 to 138 m. The oncoming lane is the only way round.
    assert 55 < len(at_m) < 85 and 48 <= at_m.min() < 53 and 103 < at_m.max() < 110
    assert episodes["offset_m"].min() < -1 and not episodes["reward_sums"].any()
    assert env.step(np.zeros((100, 2)))[1].max() == pytest.approx(2 * 100 / 500)


@pytest.mark.parametrize(("bootstraps", "kind"), [(True, "truncated"), (False, "terminated")])
def test_the_routes_end_is_either_kind_of_ending(tmp_path, bootstraps, kind):
    env = make(tmp_path, bootstrap_route_end=bootstraps, reward_terms=PENALTIES)
    *ending, reward = ending_of(env, env.simulator.expert_actions)
    assert ending == ["completed", kind] and reward["failure"] == reward["outside_lanes"] == 0


def test_a_long_episode_is_truncated_at_no_cost(tmp_path):
    env = make(tmp_path, max_episode_s=3, reward_terms=PENALTIES)
    *ending, reward = ending_of(env, lambda: [[0, 0.5]])
    assert ending == ["cut_off", "truncated"] and reward["failure"] == 0
    assert env.simulator.episodes["steps"][0] == 30


def test_waiting_out_a_scenario_is_a_failure(tmp_path):
    env = make(
        tmp_path, scenario("ParkedObstacle", 12, '<distance value="200"/>'), reward_terms=PENALTIES
    )
    speeds_mps = env.simulator.actors["speed_mps"][:, 0]
    *ending, reward = ending_of(env, lambda: [[0, 0.1 * (speeds_mps[0] < 0.3)]])
    assert ending == ["timed_out", "terminated"] and reward["failure"] == -7


def test_each_metre_in_the_oncoming_lane_costs(tmp_path):
    env = make(tmp_path, max_episode_s=5, reward_terms=PENALTIES)
    (ego := env.simulator.actors[0, 0])["y"] = -1.75
    reward = ending_of(env, lambda: [[0, 0.5]])[2]
    assert reward["outside_lanes"] == pytest.approx(-2 * (ego["x"] - 10), rel=0.04)
