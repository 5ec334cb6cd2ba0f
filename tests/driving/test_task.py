"""The ego, referee, reward and score, on a straight road where they can be worked out."""

import functools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog
from scipy.signal import savgol_filter
from straight_road import EMPTY, coast, start, straight_stage
from xodr import signal

from paddock.driving.result_file import global_record
from paddock.driving.settings import TrafficSettings
from paddock.driving.simulators import Conditions
from paddock.driving.task.geometry import boxes_overlap
from paddock.driving.task.reward import smoothed
from paddock.driving.task.state import ACTOR, EPISODE, Event, Kind, Outcome
from paddock.driving.trials import RULE_BASED, Trial, run_trials

LIMIT_MPS = 50 / 3.6


@pytest.fixture
def straight(tmp_path):
    return functools.partial(straight_stage, tmp_path)


def corners(box):
    along, across = complex(box.cos, box.sin), 1j * complex(box.cos, box.sin)
    offsets = [
        a * box.half_length_m * along + b * box.half_width_m * across
        for a in (-1, 1)
        for b in (-1, 1)
    ]
    return np.array(offsets) + complex(box.x, box.y)


@given(st.integers(0, 2**32))
def test_boxes_overlap_exactly_when_they_share_a_point(seed):
    rng, boxes = np.random.default_rng(seed), np.zeros(2, ACTOR)
    yaw = rng.uniform(0, 7, 2)
    boxes["cos"], boxes["sin"] = np.cos(yaw), np.sin(yaw)
    boxes["x"], boxes["y"] = rng.uniform(-3, 3, (2, 2))
    boxes["half_length_m"], boxes["half_width_m"] = rng.uniform(0.3, 2.5, (2, 2))
    both = np.concatenate([corners(boxes[0]), -corners(boxes[1])])
    mixes = [both.real, both.imag, [1] * 4 + [0] * 4, [0] * 4 + [1] * 4]
    assert boxes_overlap(*boxes, 0.0) == linprog(np.zeros(8), A_eq=mixes, b_eq=[0, 0, 1, 1]).success
    boxes["z"][1] = 6
    assert not boxes_overlap(*boxes, 0.0)


def test_the_ego_turns_on_the_bicycle_models_circle(straight):
    simulator, _, ego = start(straight(), strict=False)
    path = []
    for _ in range(60):
        coast(simulator, 5.0, steer=0.6)
        path.append(complex(ego.x, ego.y))
    a, b, c = path[20], path[40], path[59]
    radius_m = abs(a - b) * abs(b - c) * abs(c - a) / abs(2 * (np.conj(b - a) * (c - a)).imag)
    assert radius_m == pytest.approx(np.hypot(2.86 / np.tan(0.6 * 0.75 / 1.5), 1.43), rel=0.005)
    assert path[15].imag > 3  # To the right, as in CARLA.


def test_smoothing_is_savitzky_golay():
    episode, values = np.zeros(1, EPISODE)[0], np.random.default_rng(0).normal(size=25)
    for count, value in enumerate(values, start=1):
        episode.steps = count
        found, window = smoothed(episode, 0, value), values[:count][-15:]
        if count >= 8:
            expected = [savgol_filter(window, len(window), 2, n, delta=0.1)[-1] for n in (0, 1)]
            assert found == pytest.approx(expected)


@pytest.mark.parametrize(
    ("y", "speed_mps", "factor"),
    [
        (1.75, 10, 1),
        (1.75 + 0.7, 10, 1 - 0.7 / 1.75),
        (1.75, LIMIT_MPS + 1, 1 - 0.98 / 2.23),  # Drag takes 0.02 m/s within the step.
        (-1.75, 10, 0),
    ],
    ids=["clean", "off centre", "speeding", "oncoming lane"],
)
def test_the_return_is_route_completion_times_the_penalties(straight, y, speed_mps, factor):
    simulator, episode, _ = start(straight(), y=y)
    total = 0
    while episode.outcome == Outcome.RUNNING:
        total += coast(simulator, speed_mps)
    assert episode.outcome == Outcome.COMPLETED
    assert total == pytest.approx(100 * factor, abs=0.51)


def test_a_jolt_lowers_the_reward_for_500_steps(straight):
    simulator, episode, _ = start(straight(), strict=False)
    for steer in [0] * 10 + [1] * 3 + [-1] * 3:
        coast(simulator, 9.0, steer)
    assert episode.discomfort_steps_left.max() > 490
    simulator, episode, _ = start(straight())
    episode.discomfort_steps_left[:3] = 500
    assert sum(coast(simulator, 10.0) for _ in range(41)) == pytest.approx(20 * (1 - 0.5 * 3 / 6))


@pytest.mark.parametrize(
    ("kind", "event"), [(Kind.VEHICLE, Event.HIT_VEHICLE), (Kind.WALKER, Event.HIT_WALKER)]
)
def test_a_near_miss_halves_the_reward_and_a_hit_ends_the_episode(straight, kind, event):
    simulator, episode, ego = start(straight(), TrafficSettings(vehicles=0, walkers=1))
    rewards = []
    while episode.outcome == Outcome.RUNNING:
        simulator.state.actors[0, 1] = (40, 1.75, 0, 1, 0, 0, 0.5, 0.5, kind, 0)
        episode.steps = 1  # Between decisions, so that the obstacle stays where it is put.
        rewards.append(coast(simulator, 10.0))
    assert (episode.outcome, episode.events) == (Outcome.COLLISION, event)
    assert 0 < ego.x + 2.45 - 39.5 < 1
    assert rewards[5:17] == pytest.approx([0.5] * 12)
    assert rewards[-9:] == pytest.approx([0.25] * 8 + [-0.75])


@pytest.mark.parametrize(
    ("code", "clock_s", "outcome", "punished"),
    [
        ("1000001", 0, Outcome.COMPLETED, False),
        ("1000001", 9, Outcome.COMPLETED, False),
        ("1000001", 15, Outcome.RED_LIGHT, True),
        ("206", 0, Outcome.STOP_SIGN, False),
        ("205", 0, Outcome.COMPLETED, False),
    ],
    ids=["green", "yellow", "red", "stop", "yield"],
)
def test_driving_through_a_stop_line(straight, code, clock_s, outcome, punished):
    simulator, episode, ego = start(straight(signal(code, 60)))
    while episode.outcome == Outcome.RUNNING:
        simulator.state.worlds["light_offset_s"] = 48 + clock_s - episode.steps / 10
        reward = coast(simulator, 10.0)
    assert (episode.outcome, reward < 0) == (outcome, punished)
    assert outcome == Outcome.COMPLETED or 60 < ego.x < 61.3


@pytest.mark.parametrize(("stop_x", "outcome"), [(55, Outcome.COMPLETED), (45, Outcome.STOP_SIGN)])
def test_a_stop_counts_only_near_the_line(straight, stop_x, outcome):
    simulator, episode, ego = start(straight(signal("206", 60)))
    while ego.x < stop_x:
        coast(simulator, 10.0)
    coast(simulator, 0.0)
    while episode.outcome == Outcome.RUNNING:
        coast(simulator, 10.0)
    assert episode.outcome == outcome


def test_training_ends_off_the_road_and_when_blocked(straight):
    simulator, episode, ego = start(straight())
    while episode.outcome == Outcome.RUNNING:
        coast(simulator, 3.0, steer=0.05)
    assert episode.outcome == Outcome.OFF_ROAD
    assert ego.y == pytest.approx(3.5 + 0.95, abs=0.1)
    simulator, episode, _ = start(straight())
    while episode.outcome == Outcome.RUNNING:
        simulator.step([[0, -1]])
    assert (episode.outcome, episode.steps) == (Outcome.BLOCKED, 901)


def test_records_follow_the_leaderboards_arithmetic(straight):
    two_stops = straight(signal("206", 60) + signal("206", 120, signal_id=8))

    def record(driver):
        return next(run_trials([Trial(two_stops, 0, 0)], Conditions(EMPTY), driver))

    def gives_up(simulator):
        return RULE_BASED["blind"](simulator) if simulator.episodes[0].passed_m < 70 else [[0, -1]]

    def wrong_side(simulator):
        simulator.state.actors["y"] = -1.75 if simulator.episodes[0].passed_m >= 150 else 1.75
        return RULE_BASED["expert"](simulator) * [0, 1]

    expert, blind = record(RULE_BASED["expert"]), record(RULE_BASED["blind"])
    stopped, outside = record(gives_up), record(wrong_side)
    lost = record(lambda simulator: [[0.05, 0.5]])
    assert (expert["status"], expert["scores"]["score_composed"]) == ("Perfect", 100)
    assert (blind["status"], blind["scores"]["score_composed"]) == ("Completed", 64)
    assert stopped["status"] == "Failed - Agent got blocked"
    assert 35 < stopped["scores"]["score_route"] < 45
    assert stopped["scores"]["score_composed"] == pytest.approx(
        0.8 * stopped["scores"]["score_route"]
    )
    assert outside["scores"]["score_composed"] == pytest.approx(75, abs=1)
    assert lost["status"] == "Failed - Agent deviated from the route"
    assert len(lost["infractions"]["collisions_layout"]) == 1

    overall = global_record([blind, stopped])
    assert overall["status"] == "Failed"
    mean = (64 + stopped["scores"]["score_composed"]) / 2
    assert overall["scores_mean"]["score_composed"] == pytest.approx(mean)
    driven_km = 0.2 + 0.002 * stopped["scores"]["score_route"]
    assert overall["infractions"]["stop_infraction"] == pytest.approx(3 / driven_km, abs=1e-3)


def test_driving_at_half_the_traffics_speed_costs_15_percent_a_quarter(straight):
    def dawdle(simulator):
        ego = simulator.state.actors[0, 0]
        simulator.episodes["steps"] = 1  # Between decisions, so that the other keeps its place.
        simulator.state.actors[0, 1] = (ego.x - 20, -1.75, 0, -1, 0, 10, 2, 1, Kind.VEHICLE, 0)
        ego.speed_mps = 5.01
        return [[0, 0]]

    [record] = run_trials(
        [Trial(straight(), 0, 0)], Conditions(TrafficSettings(vehicles=0, walkers=1)), dawdle
    )
    assert len(record["infractions"]["min_speed_infractions"]) == 4
    assert record["scores"]["score_penalty"] == pytest.approx(0.85**4, abs=1e-3)
