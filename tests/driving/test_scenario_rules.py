"""Scenarios on a straight street, where places and times can be worked out by hand."""

import json

import numpy as np
import pytest
from helpers import paddock
from scenario_routes import (
    ALONE,
    LEADERBOARD,
    on_street,
    others,
    roll_to,
    scenario,
    stand,
    write_street,
)
from xodr import lane, section

from paddock.driving.task.state import Event, Kind, Outcome

TWO_LANES = section(lane(1), lane(-1), lane(-2), lane(-3, 3, "sidewalk"))


@pytest.mark.parametrize(("direction", "side"), [("right", 1), ("left", -1)])
def test_an_accident_stands_where_its_parameters_say(tmp_path, direction, side):
    given = f'<distance value="80"/><direction value="{direction}"/><unheard_of value="1"/>'
    cars = others(on_street(tmp_path, scenario("Accident", 60, given))[0], Kind.VEHICLE)
    np.testing.assert_allclose(cars["x"], [140, 150, 156], atol=1)
    np.testing.assert_allclose(cars["y"], 1.75 + side * 0.6 * 1.75, atol=0.01)


def test_a_parameter_that_is_left_out_has_the_leaderboards_default(tmp_path):
    [car] = others(on_street(tmp_path, scenario("ParkedObstacle"))[0], Kind.VEHICLE)
    assert (car["x"], car["y"]) == pytest.approx((60 + 120, 1.75 + 0.7 * 1.75), abs=0.5)


@pytest.mark.parametrize(("speed_mps", "cue_m"), [(2, 6), (10, 21)])
def test_a_walker_appears_at_the_trigger_and_sets_off_at_its_cue(tmp_path, speed_mps, cue_m):
    given = '<distance value="50"/>'
    simulator, _, ego = on_street(tmp_path, scenario("DynamicObjectCrossing", 60, given))
    roll_to(simulator, 57)
    assert others(simulator)["kind"].tolist() == [Kind.STATIC]
    roll_to(simulator, 61)
    while not (walker := others(simulator, Kind.WALKER)[0])["speed_mps"]:
        roll_to(simulator, ego["x"] + 0.01, speed_mps)
    assert walker["speed_mps"] == 2
    assert walker["x"] - ego["x"] == pytest.approx(cue_m, abs=0.2 * speed_mps + 0.5)


def test_a_scenario_times_out_after_240_s_in_which_standing_is_no_fault(tmp_path):
    simulator, episode, _ = on_street(tmp_path, scenario("ParkedObstacle"))
    roll_to(simulator, 60)
    stand(simulator, 239)
    assert episode.outcome == Outcome.RUNNING and len(others(simulator))
    events = [stand(simulator, 0.1) or episode.events for _ in range(20)]
    assert events.count(Event.SCENARIO_TIMED_OUT) == 1 and not len(others(simulator))
    assert episode.outcome == Outcome.RUNNING


def test_bench2drive_cuts_a_route_off_at_200_s(tmp_path):
    conditions = ALONE._replace(scoring="bench2drive")
    simulator, episode, _ = on_street(tmp_path, scenario("ParkedObstacle"), conditions=conditions)
    roll_to(simulator, 60)
    stand(simulator, 240)
    assert (episode.outcome, episode.steps) == (Outcome.CUT_OFF, 2000)


def test_scenarios_overlap(tmp_path):
    near, far = '<distance value="40"/>', '<distance value="90"/>'
    both = scenario("DynamicObjectCrossing", 60, far), scenario("DynamicObjectCrossing", 65, near)
    simulator, *_ = on_street(tmp_path, *both)
    roll_to(simulator, 68)
    np.testing.assert_allclose(others(simulator, Kind.WALKER)["x"], [106, 151], atol=1)


@pytest.mark.parametrize(
    ("kind", "is_open"), [("ParkedObstacleTwoWays", True), ("ParkedObstacle", False)]
)
def test_the_oncoming_lane_opens_five_seconds_after_the_ego_comes_near(tmp_path, kind, is_open):
    simulator, episode, ego = on_street(tmp_path, scenario(kind, 60, '<distance value="70"/>'))
    roll_to(simulator, 82)
    ego["y"] = -1.75
    stand(simulator, 4)
    assert episode.outside_lanes
    stand(simulator, 1.2)
    roll_to(simulator, 84)
    assert episode.outside_lanes != is_open and (episode.reward > 0) == is_open


def test_an_oncoming_stream_keeps_the_gaps_that_it_is_given(tmp_path):
    given = '<distance value="70"/><frequency from="45" to="45"/>'
    simulator, *_ = on_street(tmp_path, scenario("ParkedObstacleTwoWays", 60, given))
    roll_to(simulator, 82)
    stand(simulator, 60)
    stream = (cars := others(simulator, Kind.VEHICLE))[cars["cos"] < 0]
    # Each sets off from rest, at 3 m/s², once the last has gone 45 m.
    limit_mps, cruising = 50 / 3.6, stream[stream["speed_mps"] > 13.8]
    np.testing.assert_allclose(-np.diff(cruising["x"][::-1]), 45 + limit_mps**2 / 6, atol=2.5)
    assert len(cruising) > 1


@pytest.mark.parametrize(("y", "is_fault"), [(1.75, True), (5.25, False)])
def test_staying_ahead_of_an_emergency_vehicle_is_an_infraction(tmp_path, y, is_fault):
    siren = scenario("YieldToEmergencyVehicle", 150, '<distance value="100"/>')
    simulator, episode, ego = on_street(tmp_path, siren, lanes=TWO_LANES)
    roll_to(simulator, 151)
    ego["y"], events = y, 0
    for x in range(152, 350):
        roll_to(simulator, x)
        events |= episode.events
    assert events == Event.DID_NOT_YIELD * is_fault and not len(others(simulator))


def test_the_leaderboards_traffic_keeps_two_ahead_and_two_behind_in_each_lane(tmp_path):
    simulator, _, ego = on_street(tmp_path, lanes=TWO_LANES, conditions=LEADERBOARD)
    while ego["x"] < 250:
        simulator.step(simulator.expert_actions())
    stand(simulator, 20)
    cars = others(simulator)
    for y in (1.75, 5.25):
        ahead_m = cars["x"][abs(cars["y"] - y) < 0.1] - ego["x"]
        assert (ahead_m > 10).sum() == 2 and ahead_m.max() < 50
    assert (cars["x"][abs(cars["y"] - 1.75) < 0.1] < ego["x"]).sum() == 2
    assert (cars["cos"] < 0).sum() > 1 and abs(cars["x"] - ego["x"]).max() < 90


def test_the_wide_vector_shows_what_the_compact_one_cannot(tmp_path):
    def seen(x, y, cos):
        simulator, *_ = on_street(tmp_path, scenario("ParkedObstacle", 400), lanes=TWO_LANES)
        roll_to(simulator, 150)
        simulator.actors[0, -1] = (x, y, 0, cos, 0, 12, 2.3, 1, Kind.VEHICLE * bool(cos), 0)
        simulator.step([[0, 0.3]])
        return simulator.observations()["scene"], simulator.wide_observations()["scene"]

    compact, wide = seen(0, 0, 0)
    np.testing.assert_array_equal(wide[:, : compact.shape[1]], compact)
    # Far oncoming, behind in the next lane, and behind in the ego's own.
    views = [seen(*each) for each in [(240, -1.75, -1), (120, 5.25, 1), (120, 1.75, 1)]]
    assert all((each[0] == compact).all() for each in views)
    changes = [frozenset(np.flatnonzero(each[1] != wide)) for each in views]
    assert all(changes) and not any(a & b for a in changes for b in changes if a is not b)


def mapped(folder, *scenarios):
    town, routes = write_street(folder, *scenarios)
    return paddock("map", town, "--routes", routes, "--json")


def test_the_map_counts_what_the_leaderboard_skips_apart_from_what_paddock_lacks(tmp_path):
    running = scenario("Accident"), scenario("ControlLoss", y=3.5, yaw=9)
    skipped = (
        scenario("ControlLoss", y=4),
        scenario("ControlLoss", yaw=11),
        scenario("PedestrianCrossing"),
    )
    told = mapped(tmp_path, *running, *skipped, scenario("Avalanche")).stdout
    report = json.loads(told[told.index("{") : told.index("}") + 1])
    counts = [report[f"scenarios{each}"] for each in ("", "_run", "_skipped", "_unsupported")]
    assert counts == [6, 2, 3, 1]
    assert "2 ControlLoss (its trigger is not on the route)" in told and "1 Avalanche" in told


@pytest.mark.parametrize(
    ("mistyped", "told"),
    [
        (scenario("ControlLoss", x="6,5"), '"6,5"'),
        (scenario("Accident", inside='<distance value="-4"/>'), "from 0 to 2000"),
        (scenario("Accident", inside='<direction value="up"/>'), "left, right or opposite"),
    ],
)
def test_a_mistyped_scenario_names_its_file(tmp_path, mistyped, told):
    result = mapped(tmp_path, mistyped)
    assert result.returncode == 1 and "routes.xml" in result.stdout and told in result.stdout
