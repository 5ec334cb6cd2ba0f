import gzip
import json
from xml.etree import ElementTree

import numpy as np
import pytest
from helpers import ROOT, paddock
from PIL import Image
from xodr import distance_to_line, lane, places, road, section, write_routes, write_town

from paddock.config.compose import compose
from paddock.driving.maps.reader import read_town
from paddock.driving.maps.town import Command
from paddock.driving.routes.building import StageBuilder
from paddock.driving.routes.files import POSITION, Route, read_routes
from paddock.driving.routes.graph import LaneGraph
from paddock.driving.routes.job import make_routes
from paddock.driving.routes.matching import match_route
from paddock.driving.routes.planner import Unplannable
from paddock.driving.routes.sources import random_stage, survey_routes
from paddock.driving.routes.stage import Stage
from paddock.errors import InputError
from paddock.studies.driving.plan import plan

THREE_LANES = road(lanes=section(lane(1), lane(-1), lane(-2), lane(-3)))


@pytest.fixture
def run_routes_job(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(overrides):
        step = plan(tmp_path, compose(ROOT / "config", "PPO_smoke", overrides)).shared[0]
        step.save()
        make_routes(step)
        return step.folder.resolve()

    return run


def test_a_plan_changes_lanes_to_reach_its_waypoints(tmp_path):
    town, _ = read_town(write_town(tmp_path, THREE_LANES))
    file = write_routes(tmp_path, [(10, 1.2), (100, 8.75), (190, 5.25)])
    [route], problems, *_ = survey_routes(town, "mine", file)
    commands = route.positions["command"]
    changes = commands[np.diff(commands, prepend=0) != 0]
    assert not problems
    assert changes[changes != Command.FOLLOW].tolist()[-1] == Command.CHANGE_LEFT
    assert Command.CHANGE_RIGHT in changes
    assert places(route.positions)[[0, -1]] == pytest.approx([10 + 1.75j, 190 + 5.25j], abs=0.1)
    assert distance_to_line(100 + 8.75j, places(route.positions)) < 0.1
    # As in the leaderboard's plans, a lane change is one jump. The simulator's way is smooth.
    steps_m = np.diff(route.distances_m())
    np.testing.assert_allclose(np.sort(steps_m), [1] * (len(steps_m) - 3) + [6.1] * 3, atol=0.02)
    smooth = places(match_route(LaneGraph(town), route).waypoints)
    np.testing.assert_allclose(np.abs(np.diff(smooth)), 1, atol=0.02)


def test_map_counts_routes_and_explains_those_it_cannot_plan(tmp_path):
    town = write_town(tmp_path, THREE_LANES)
    backwards, astray = [(100, 1.75), (10, 1.75)], [(10, 1.75), (50, 80)]
    routes = write_routes(tmp_path, [(10, 1.75), (90, 1.75)], backwards, astray)
    result = paddock("map", town, "--routes", routes, "--png", tmp_path / "new/map.png", "--json")
    report, _ = json.JSONDecoder().raw_decode(result.stdout, result.stdout.index("{"))
    assert (report["routes"], report["routes_planned"]) == (3, 1)
    assert report["driving_lane_length_m"] == 800
    assert "route 1: no lane leads on to waypoint 2" in result.stdout
    assert "route 2: waypoint 2 (x=50.0, y=80.0) is 71.2 m from" in result.stdout
    colours = Image.open(tmp_path / "new/map.png").getcolors(2**20)
    assert (0xFF, 0x8C, 0x1A) in [colour for _, colour in colours]


def test_map_refuses_bad_input_without_a_traceback(tmp_path):
    (cut := tmp_path / "cut.xml").write_text("<routes><route")
    for arguments, told in [(["nowhere.xodr"], "no file"), (["Elm", "--routes", cut], "truncated")]:
        result = paddock("map", *arguments)
        assert result.returncode == 1
        assert told in result.stdout and "Traceback" not in result.stdout


def test_random_routes_follow_connected_lanes():
    stage = random_stage("Birch", routes=8, length_m=600)
    town, changes = stage.town, 0
    for index in range(8):
        waypoints = stage.course.waypoints_of(index)
        lanes = town.points["lane"][waypoints["point"]]
        assert 600 <= len(waypoints) - 1 <= 603
        for at in np.flatnonzero(np.diff(lanes)):
            changing = waypoints["command"][at] >= Command.CHANGE_LEFT
            assert changing or lanes[at + 1] in town.successors_of(lanes[at])
            changes += changing
        first = stage.course.routes[index]["first_stop_line"]
        signalled = [
            each for each in lanes[np.diff(lanes, prepend=lanes[0]) != 0] if town.lanes[each].signal
        ]
        assert stage.course.stop_lines["lane"][first:][: len(signalled) + 1].tolist() == [
            *signalled,
            -1,
        ]
    assert changes > 0


def test_a_town_without_room_says_so(tmp_path):
    write_town(tmp_path, road())
    with pytest.raises(InputError, match="no room for routes of 500 m"):
        random_stage("Mine", tmp_path, length_m=500)


def test_files_are_in_carls_form_and_a_folder_of_them_is_used_as_it_is(run_routes_job):
    made = run_routes_job("training.routes.files=2")
    names = ["route_Alder_00.xml.gz", "route_Alder_01.xml.gz"]
    assert sorted(path.name for path in made.glob("route_*")) == names
    route = ElementTree.fromstring(gzip.decompress((made / names[1]).read_bytes()))[0]
    assert (route.get("id"), route.get("town")) == ("4", "Alder")
    assert float(route.get("length")) >= 200
    assert [child.tag for child in route] == ["weathers", "waypoints", "scenarios"]
    assert list(route[1][0].attrib) == ["x", "y", "z", "pitch", "yaw", "roll", "command"]

    adopted = run_routes_job(f"training.routes.folder={made} training.towns=null")
    assert adopted != made
    assert all((adopted / name).read_bytes() == (made / name).read_bytes() for name in names)
    np.testing.assert_equal(Stage.load(adopted).course, Stage.load(made).course)


def test_densifying_keeps_weather_and_scenarios(tmp_path, run_routes_job):
    write_town(tmp_path, road())
    file = write_routes(tmp_path, [(10, 1.75), (90, 1.75)])
    extras = '<weather fog_density="7"/><scenarios><scenario type="ControlLoss"/></scenarios>'
    file.write_text(file.read_text().replace("</route>", f"{extras}</route>"))
    made = run_routes_job(
        f"site.towns_folder={tmp_path} training.routes.file={file} training.towns=null"
    )
    [route] = read_routes(made / "route_Mine_00.xml.gz")
    assert route.weathers == ({"route_percentage": "0", "fog_density": "7"},)
    assert [each.get("type") for each in route.scenarios] == ["ControlLoss"]


@pytest.mark.parametrize("name", ["Town01", "Town02", "Town03", "Town04", "Town06"])
def test_every_real_route_is_planned_through_its_waypoints(real_data, name):
    town, _ = read_town(real_data / "towns" / f"{name}.xodr.gz")
    checked = 0
    for file in sorted(real_data.glob("routes/*.xml")):
        sparse = [route for route in read_routes(file) if route.town == name]
        dense, problems, *_ = survey_routes(town, name, file)
        assert not problems
        for given, planned in zip(sparse, dense, strict=True):
            line = places(planned.positions)
            assert max(distance_to_line(each, line) for each in places(given.positions)) < 2
            # The leaderboard itself takes three of Town04's routes round a block.
            has_detour = name == "Town04" and given.id in ("18", "20", "23")
            assert has_detour or planned.distances_m()[-1] < 1.15 * given.distances_m()[-1] + 35
            checked += 1
    assert checked >= 6


def test_a_dense_route_takes_its_height_from_the_map_and_must_go_with_the_traffic(tmp_path):
    builder = StageBuilder(LaneGraph(read_town(write_town(tmp_path, road()))[0]), "Mine")

    def dense(y):
        rows = [(x, y, 40, 0, Command.FOLLOW) for x in range(10, 90)]
        return [Route("0", "Mine", np.array(rows, POSITION))]

    builder.add(dense(1.75))
    assert not builder.build().course.waypoints["z"].any()
    with pytest.raises(Unplannable, match="against the traffic"):
        builder.add(dense(-1.75))
