"""The simulator in whole towns, with traffic."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from xodr import places

from paddock.driving.env import DrivingVectorEnv
from paddock.driving.maps.reader import read_town
from paddock.driving.maps.town import Signal
from paddock.driving.result_file import global_record
from paddock.driving.routes.building import StageBuilder
from paddock.driving.routes.graph import LaneGraph
from paddock.driving.routes.sources import random_stage, survey_routes
from paddock.driving.settings import TrafficSettings
from paddock.driving.sim.lights import clock_s, light_state
from paddock.driving.simulators import Conditions, make_embedded
from paddock.driving.task.geometry import boxes_overlap
from paddock.driving.task.state import Kind, Light
from paddock.driving.trials import RULE_BASED, all_trials, run_trials
from paddock.errors import InputError


@pytest.fixture(scope="module")
def stage():
    return random_stage("Hazel", routes=24)


def actions(steps, worlds):
    return np.random.default_rng(0).uniform([-0.4, 0], [0.4, 1], (steps, worlds, 2))


@pytest.mark.filterwarnings("error")
def test_the_registered_environment_passes_gymnasiums_checker(stage):
    env = gym.make("paddock.driving:paddock/Driving-v0", town=[stage], render_mode="rgb_array")
    check_env(env.unwrapped, skip_close_check=True)


def test_the_vector_environment_equals_single_ones(stage):
    native = gym.make_vec("paddock/Driving-v0", 3, town=[stage] * 3)
    singles = gym.make_vec("paddock/Driving-v0", 3, vectorization_mode="sync", town=[stage])
    assert isinstance(native, DrivingVectorEnv)
    assert data_equivalence(native.reset(seed=5), singles.reset(seed=5), exact=True)
    endings = 0
    for action in actions(300, 3):
        ours, theirs = native.step(action), singles.step(action)
        assert data_equivalence(ours[:4], theirs[:4], exact=True)
        assert ours[0] in native.observation_space
        endings += ours[2].sum()
    assert endings >= 3


def test_same_step_mode_hands_over_the_last_observation(stage):
    same, plain = (
        DrivingVectorEnv(town=[stage], autoreset_mode=m) for m in ("SameStep", "Disabled")
    )
    same.reset(seed=1), plain.reset(seed=1)
    for action in actions(500, 1):
        fresh, _, ended, _, infos = same.step(action)
        last = plain.step(action)[0]
        if ended[0]:
            break
    np.testing.assert_array_equal(infos["final_obs"][0]["scene"], last["scene"][0])
    np.testing.assert_array_equal(fresh["scene"], plain.reset()[0]["scene"])


def test_a_snapshot_continues_exactly(stage):
    first, second = (DrivingVectorEnv(town=[stage] * 4, autoreset_mode="SameStep") for _ in "ab")
    first.reset(seed=0)
    for action in actions(50, 4):
        first.step(action)
    second.restore(first.snapshot())
    for action in actions(200, 4):
        assert data_equivalence(first.step(action), second.step(action), exact=True)


def test_a_snapshot_from_another_town_is_refused(stage):
    elsewhere = DrivingVectorEnv(town=[random_stage("Elm", routes=1)])
    with pytest.raises(InputError, match="other towns"):
        elsewhere.restore(DrivingVectorEnv(town=[stage]).snapshot())


def test_misuse_is_explained(stage):
    with pytest.raises(InputError, match="Did you mean 'vehicles'"):
        DrivingVectorEnv(vehicle=3)
    env = DrivingVectorEnv(town=[stage])
    with pytest.raises(gym.error.ResetNeeded):
        env.step(np.zeros((1, 2)))
    with pytest.raises(InputError, match="no route 99"):
        env.reset(options={"route": 99})
    env.reset()
    for bad in ([[np.nan, 0]], [0, 0, 0]):
        with pytest.raises(InputError, match="two finite numbers"):
            env.step(bad)


def test_traffic_is_there_and_orderly(stage):
    worlds, town = 12, stage.town
    simulator = make_embedded([stage] * worlds, Conditions())
    simulator.start({world: (world, world) for world in range(worlds)})
    state = simulator.state
    vehicles, lanes = state.actors[:, 1:31], state.drivers["path"][..., 0]
    present, on_road, entered = [], 0, dict.fromkeys(Signal, 0)
    slowest_mps = np.zeros(lanes.shape)
    for step in range(1200):
        before, were_there = lanes.copy(), vehicles["kind"] == Kind.VEHICLE
        were_at = places(vehicles)
        simulator.step(simulator.expert_actions())
        are_there = vehicles["kind"] == Kind.VEHICLE
        present.append([(state.actors["kind"][:, 1:] == kind).sum() / worlds for kind in Kind])
        on_road += (state.walkers["crossed_m"] > 3).sum()
        slowest_mps = np.minimum(slowest_mps, vehicles["speed_mps"])
        for world, car in np.argwhere(lanes != before):
            if (
                were_there[world, car]
                and abs(places(vehicles)[world, car] - were_at[world, car]) < 8
            ):
                lane = lanes[world, car]
                entered[town.lanes[lane].signal] += 1
                assert town.lanes[lane].signal != Signal.STOP or slowest_mps[world, car] < 0.1
                now_s = clock_s(state.worlds[world], state.episodes[world])
                # One that set off on green may need a moment to bring its middle over the line.
                lights = {light_state(town, state.worlds[world], lane, now_s - s) for s in (0, 1)}
                assert lights != {Light.RED}
            slowest_mps[world, car] = np.inf
        if step % 30 == 0:
            apart_m = np.abs(places(vehicles)[:, :, None] - places(vehicles)[:, None])
            close = np.triu(apart_m < 5.5, 1) & are_there[:, :, None] & are_there[:, None]
            for world, one, other in np.argwhere(close):
                assert not boxes_overlap(vehicles[world, one], vehicles[world, other], 0.0)

    _, mean_vehicles, mean_walkers, _ = np.mean(present, axis=0)
    assert mean_vehicles > 29 and mean_walkers > 9.8
    assert (
        np.abs(places(state.actors) - places(state.actors[:, :1]))[state.actors["kind"] > 0].max()
        < 135
    )
    assert entered[Signal.LIGHT] > 200 and entered[Signal.STOP] > 10
    assert on_road / 1200 / worlds > 0.5
    assert state.worlds["towed"].sum() == 0


def test_signals_can_be_switched_off(stage):
    traffic = TrafficSettings(vehicles=0, walkers=0, signals=False)
    records = run_trials(all_trials([stage], 0), Conditions(traffic), RULE_BASED["blind"])
    assert {record["status"] for record in records} == {"Perfect"}


def scores(stages, driver):
    records = run_trials(all_trials(stages, 0), Conditions(), RULE_BASED[driver])
    return global_record(list(records))["scores_mean"]


def test_the_task_needs_eyes(stage):
    assert scores([stage], "expert")["score_composed"] > 88
    blind = scores([stage], "blind")
    assert blind["score_composed"] < 40 and blind["score_route"] > 95


@pytest.mark.soak
def test_the_expert_completes_real_routes(real_data):
    stages = []
    for path in sorted(real_data.glob("towns/*.xodr.gz")):
        name, (town, _) = path.name.partition(".")[0], read_town(path)
        builder = StageBuilder(LaneGraph(town), name)
        for file in sorted(real_data.glob("routes/*.xml")):
            builder.add(survey_routes(town, name, file)[0])
        stages.append(builder.build())
    assert scores(stages, "expert")["score_route"] >= 95
