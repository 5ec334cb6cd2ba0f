"""One world on a straight road, where things can be worked out by hand."""

from xodr import lane, road, section, write_routes, write_town

from paddock.driving.maps.reader import read_town
from paddock.driving.routes.building import StageBuilder
from paddock.driving.routes.graph import LaneGraph
from paddock.driving.routes.sources import survey_routes
from paddock.driving.settings import CarSettings, TrafficSettings
from paddock.driving.simulators import Conditions, make_embedded

EMPTY = TrafficSettings(vehicles=0, walkers=0)


def straight_stage(folder, inside="", lanes=None):
    """A route of 200 m eastwards from x = 10, along y = 1.75."""
    lanes = lanes or section(lane(1), lane(-1), lane(-2, 3, "sidewalk"))
    town, _ = read_town(write_town(folder, road(300, lanes=lanes, inside=inside)))
    builder = StageBuilder(LaneGraph(town), "Mine")
    builder.add(survey_routes(town, "Mine", write_routes(folder, [(10, 1.75), (210, 1.75)]))[0])
    return builder.build()


def start(stage, traffic=EMPTY, strict=True, roach=False, car="generic", **ego):
    simulator = make_embedded(
        [stage],
        Conditions(
            traffic, None, CarSettings(model=car), None if strict else "leaderboard_2.0", roach
        ),
    )
    simulator.start({0: (0, 0)})
    for field, value in ego.items():
        simulator.state.actors[field][0, 0] = value
    return simulator, simulator.episodes[0], simulator.state.actors[0, 0]


def coast(simulator, speed_mps, steer=0.0):
    simulator.state.actors["speed_mps"][0, 0] = speed_mps
    simulator.step([[steer, 0]])
    return simulator.episodes[0].reward
