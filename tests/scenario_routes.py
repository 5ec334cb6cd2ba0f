"""Routes with scenarios, and the leaderboard's conditions to drive them in."""

import functools

import numpy as np
from xodr import lane, road, section, write_routes, write_town

from paddock.driving.maps.reader import read_town
from paddock.driving.routes.building import StageBuilder
from paddock.driving.routes.generator import RouteGenerator
from paddock.driving.routes.graph import LaneGraph
from paddock.driving.routes.scenarios.catalogue import TYPES
from paddock.driving.routes.sources import load_town, survey_routes
from paddock.driving.settings import CarSettings, TrafficSettings
from paddock.driving.simulators import Conditions, make_embedded

MKZ = CarSettings(model="mkz")
TRAFFIC = TrafficSettings(vehicles=40, walkers=0, background="leaderboard", green_s=10, all_red_s=2)
LEADERBOARD = Conditions(TRAFFIC, car=MKZ, scoring="bench2drive")
ALONE = Conditions(TrafficSettings(vehicles=0, walkers=0), car=MKZ)
STREET = section(lane(1), lane(-1), lane(-2, 2.5, "parking"), lane(-3, 3, "sidewalk"))


@functools.cache
def generated():
    """Ten routes for each type in the tuning town, with its graph."""
    graph = LaneGraph(load_town("Rowan", None)[0])
    return graph, list(RouteGenerator(graph, "Rowan").routes_by_type(range(10), 120, 0, TYPES))


@functools.cache
def stage_with(*types):
    graph, routes = generated()
    builder = StageBuilder(graph, "Rowan")
    builder.add(each for each in routes if each.scenarios[0].get("type") in types)
    return builder.build()


def scenario(kind, x=60, inside="", y=1.75, yaw=0):
    trigger = f'<trigger_point x="{x}" y="{y}" z="0" yaw="{yaw}"/>'
    return f'<scenario name="{kind}_1" type="{kind}">{trigger}{inside}</scenario>'


def write_street(folder, *scenarios, lanes=STREET):
    """A town and a route file: 500 m eastwards from x = 10, along y = 1.75."""
    path = write_routes(folder, [(10, 1.75), (510, 1.75)])
    listed = f"<scenarios>{''.join(scenarios)}</scenarios></route>"
    path.write_text(path.read_text().replace("</route>", listed))
    return write_town(folder, road(700, lanes=lanes)), path


def street_stage(folder, *scenarios, lanes=STREET):
    town_file, routes = write_street(folder, *scenarios, lanes=lanes)
    builder = StageBuilder(LaneGraph(town := read_town(town_file)[0]), "Mine")
    builder.add(survey_routes(town, "Mine", routes).drivable)
    return builder.build()


def on_street(folder, *scenarios, lanes=STREET, conditions=ALONE):
    """A simulator that has started that route, with its episode and its ego."""
    simulator = make_embedded([street_stage(folder, *scenarios, lanes=lanes)], conditions)
    simulator.start({0: (0, 0)})
    return simulator, simulator.episodes[0], simulator.actors[0, 0]


def roll_to(simulator, x, speed_mps=10.0):
    ego = simulator.actors[0, 0]
    while ego["x"] < x:
        assert not simulator.episodes["outcome"][0]
        ego["speed_mps"] = speed_mps
        simulator.step([[0, 0.3]])


def stand(simulator, seconds):
    simulator.actors[0, 0]["speed_mps"] = 0
    for _ in range(round(10 * seconds)):
        simulator.step([[0, -1]])


def others(simulator, kind=None):
    """From west to east."""
    actors = simulator.actors[0, 1:]
    found = actors[actors["kind"] == kind if kind else actors["kind"] > 0]
    return found[np.argsort(found["x"])]
