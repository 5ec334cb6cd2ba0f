"""Other tools' towns: corners drawn as straight lines, and turns too tight for a car."""

import json

import numpy as np
import pytest
from helpers import paddock
from xodr import lane, places, road, section, write_town

from paddock.driving.maps.catalogue import town_key
from paddock.driving.maps.reader import read_town
from paddock.driving.routes.files import POSITION, Route, towns_in_file
from paddock.driving.routes.graph import LaneGraph
from paddock.driving.routes.matching import match_route
from paddock.driving.routes.sources import random_stage
from paddock.driving.settings import TrafficSettings
from paddock.driving.simulators import Conditions
from paddock.driving.trials import RULE_BASED, all_trials, run_trials


def polyline(*legs, sections_at=(0,)):
    """Each leg is a length and a heading in degrees. There are two lanes each way."""
    geometries, s, at = "", 0, 0j
    for length, degrees in legs:
        place = f's="{s}" x="{at.real}" y="{at.imag}" hdg="{np.radians(degrees)}"'
        geometries += f'<geometry {place} length="{length}"><line/></geometry>'
        s, at = s + length, at + length * np.exp(1j * np.radians(degrees))
    link = '<link><successor id="{}"/></link>'
    four = [lane(each, inside=link.format(each)) for each in (2, 1, -1, -2)]
    lanes = "".join(section(*four, s=each) for each in sections_at)
    plan = f"<planView>{geometries}</planView><lanes>{lanes}</lanes>"
    return f'<road id="1" junction="-1" length="{s}">{plan}</road>'


def expert_scores(folder, length_m):
    stage = random_stage("Mine", folder, routes=12, length_m=length_m)
    empty = TrafficSettings(vehicles=0, walkers=0)
    records = run_trials(all_trials([stage], 0), Conditions(empty), RULE_BASED["expert"])
    return [each["scores"]["score_composed"] for each in records]


@pytest.mark.parametrize(
    "corner",
    [[], [(10, 45)], [(4, 22), (4, 45), (4, 68)], [(15, 60), (15, 0), (15, 60)]],
    ids=["square", "cut off", "short lines", "zigzag"],
)
def test_every_lane_of_a_corner_runs_forwards_and_is_driven(tmp_path, corner):
    town, _ = read_town(write_town(tmp_path, polyline((80, 0), *corner, (80, 90))))
    for each in town.lanes:
        points = town.points[each["first_point"] : each["last_point"] + 1]
        steps = np.diff(places(points)) / (points["cos"] + 1j * points["sin"])[:-1]
        assert np.abs(np.angle(steps)).max() < 0.15
    assert expert_scores(tmp_path, 110) == [100] * 12


def test_a_corner_is_rounded_where_a_section_begins(tmp_path):
    town, _ = read_town(write_town(tmp_path, polyline((80, 0), (80, 90), sections_at=(0, 80))))
    assert len(town.lanes) == 4 and expert_scores(tmp_path, 110) == [100] * 12


def test_the_inner_lanes_of_a_hairpin_end_before_it(tmp_path):
    town, _ = read_town(write_town(tmp_path, polyline((80, 0), (14, 90), (80, 180))))
    assert len(town.lanes) > 4 and expert_scores(tmp_path, 110) == [100] * 12


@pytest.mark.parametrize(("radius_m", "is_taken"), [(1.75, False), (6, True)])
def test_a_u_turn_is_taken_only_if_a_car_can(tmp_path, radius_m, is_taken):
    median = 2 * radius_m - 3.5
    street = road(
        lanes=section(lane(2), lane(1, median, "median"), lane(-1)),
        inside='<link><successor elementType="junction" elementId="5"/></link>',
    )
    inner_m = radius_m - 1.7  # Its lane lies outside its reference line.
    turn = road(
        length=np.pi * inner_m,
        shape=f'<arc curvature="{1 / inner_m}"/>',
        lanes=section(lane(-1, 3.4, inside='<link><successor id="2"/></link>')),
        inside='<link><successor elementType="road" elementId="1" contactPoint="end"/></link>',
        **{"x": 200, "y": -0.05, "id": 2, "junction": 5},
    )
    junction = """<junction id="5"><connection id="0" incomingRoad="1" connectingRoad="2"
        contactPoint="start"><laneLink from="-1" to="-1"/></connection></junction>"""
    town, _ = read_town(write_town(tmp_path, street, turn, junction))
    assert any(town.lanes["junction"][town.successors] >= 0) == is_taken
    assert expert_scores(tmp_path, 150) == [100] * 12


def test_waypoints_that_double_back_are_left_out(tmp_path):
    graph = LaneGraph(read_town(write_town(tmp_path, road()))[0])
    along = [*range(10, 50), *range(48, 45, -1), *range(47, 90)]
    yaws = np.where(np.gradient(along) < 0, 180, 0)
    rows = [(x, 1.75, 0, yaw, 4) for x, yaw in zip(along, yaws, strict=True)]
    waypoints = match_route(graph, Route("1", "Mine", np.array(rows, POSITION))).waypoints
    assert waypoints["x"].tolist() == list(range(10, 90)) and waypoints["cos"].min() == 1


def test_a_file_is_refused_only_for_what_this_town_needs(tmp_path):
    def route(town, direction):
        return f"""<route id="{direction}" town="{town}"><waypoints><position x="5" y="1.7"/>
        <position x="90" y="1.7"/></waypoints><scenarios>
        <scenario type="OppositeVehicleRunningRedLight"><trigger_point x="20" y="1.7"/>
        <direction value="{direction}"/></scenario></scenarios></route>"""

    routes = route("Mine_Opt", "opposite"), route("Other", "up"), route("Mine", "left")
    (file := tmp_path / "routes.xml").write_text(f"<routes>{''.join(routes)}</routes>")
    told = paddock("map", write_town(tmp_path, road()), "--routes", file, "--json").stdout
    report = json.JSONDecoder().raw_decode(told[told.index("{") :])[0]
    assert (report["routes_planned"], report["scenarios_skipped"]) == (2, 2)
    assert towns_in_file(file) == ["Mine_Opt", "Other"] and town_key("Town10HD_Opt") == town_key(
        "10"
    )
