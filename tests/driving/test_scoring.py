"""Each benchmark's penalties and success rates, against sums worked out by hand."""

import re

import numpy as np
import pytest

from paddock.driving.result_file import result_file
from paddock.driving.scoring import Scorecard
from paddock.driving.success import by_ability, by_type, success_rate
from paddock.driving.task.state import ACTOR, EPISODE, Event, Outcome


def record(
    *events,
    rules="bench2drive",
    outcome=Outcome.COMPLETED,
    types=(),
    speed_mps=1,
    apart_m=6,
    **fields,
):
    episode, ego, card = np.zeros(1, EPISODE)[0], np.zeros(1, ACTOR)[0], Scorecard(rules)
    for key, value in {"length_m": 100, "passed_m": 100, "speed_percentage": 50, **fields}.items():
        episode[key] = value
    for episode.events in events:
        ego.x += apart_m
        card.note_events(episode, ego, speed_mps)
    episode.outcome = outcome
    return card.close(episode, ego, junction_m=40) | {"scenario_types": types}


@pytest.mark.parametrize(
    ("rules", "penalty"),
    [
        ("leaderboard_2.0", 0.5 * 0.6 * 0.6 * 0.65 * 0.7 * 0.8 * 0.7 * 0.7 * 0.85),
        ("bench2drive", 0.5 * 0.6 * 0.6 * 0.65 * 0.7 * 0.8 * 0.7 * 0.7),
        ("leaderboard_2.1", 1 / (1 + 1 + 0.7 + 0.7 + 0.6 + 0.4 + 0.25 + 0.4 + 0.4 + 0.2)),
    ],
)
def test_every_infraction_at_once(rules, penalty):
    fields = {"outcome": Outcome.BLOCKED, "passed_m": 50, "passed_outside_lanes_m": 5}
    scores = record(*Event, Event.HIT_VEHICLE, rules=rules, **fields)["scores"]
    assert scores["score_composed"] == pytest.approx(50 * 0.9 * penalty, abs=1e-6)


def test_a_collision_counts_unless_the_ego_stands_or_has_just_had_one_there():
    def counted(**how):
        return len(record(*[Event.HIT_VEHICLE] * 3, **how)["infractions"]["collisions_vehicle"])

    assert (counted(), counted(speed_mps=0.05), counted(apart_m=3)) == (3, 0, 2)


def test_the_result_file_has_the_leaderboards_units_and_statuses():
    drives = [record(passed_outside_lanes_m=12), record(outcome=Outcome.CRASHED, passed_m=50)]
    for index, each in enumerate(drives):
        each |= {"index": index, "route_id": f"RouteScenario_{index}_rep0"}
        each["meta"]["duration_system"] = 1
    content = result_file(drives, ["carla_imu"])
    [told] = drives[0]["infractions"]["outside_route_lanes"]
    assert told.split(" ")[8] == "12.0" and re.findall(r"\d+\.\d+", told) == ["12.0", "12.00"]
    values = dict(zip(content["labels"], content["values"], strict=True))
    assert (values["Off-road infractions"], values["Avg. driving score"]) == ("0.012", "69.0")
    assert (content["entry_status"], content["eligible"]) == ("Crashed", False)
    assert result_file(drives[:1], ["carla_imu"])["entry_status"] == "Finished"


def test_a_success_is_a_whole_route_with_no_infraction_but_slowness():
    assert success_rate([record(), record(Event.TOO_SLOW)]) == 100
    failures = [record(each) for each in Event if each != Event.TOO_SLOW]
    failures += [
        record(outcome=each) for each in (Outcome.CUT_OFF, Outcome.CRASHED, Outcome.BLOCKED)
    ]
    assert success_rate([*failures, record(passed_outside_lanes_m=1)]) == 0


def test_a_route_counts_for_each_of_its_types_and_twice_for_traffic_signs():
    turn = ["SignalizedJunctionLeftTurn"]
    records = [
        record(types=[*turn, "Accident", "Accident"]),
        record(Event.HIT_VEHICLE, types=turn),
        record(Event.RAN_RED_LIGHT, types=turn),
        record(outcome=Outcome.BLOCKED, passed_m=47, types=turn),
        record(outcome=Outcome.BLOCKED, passed_m=49, types=turn),
    ]
    assert by_type(records) == {"Accident": (100, 1), turn[0]: (20, 5)}
    assert by_ability(records) == {
        "merging": (20, 5),
        "overtaking": (100, 1),
        "traffic_signs": (40, 5),
    }
