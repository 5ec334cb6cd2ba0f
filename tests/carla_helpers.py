"""Settings for the stand-in server, and drives that supervised processes take on it."""

import json
import socket
from pathlib import Path

import msgpack
import numpy as np
import psutil
from helpers import ROOT, events

from paddock.driving.routes.stage import Stage
from paddock.driving.settings import BirdsEyeSettings, CarlaSettings, TrafficSettings
from paddock.driving.simulators import Conditions, make_simulator
from paddock.driving.task.state import EGO
from paddock.driving.trials import RULE_BASED, Trial, run_trials

STAND_IN = ROOT / "tests/carla_stand_in"


def stand_in(*flags):
    return {"folder": STAND_IN, "flags": flags}


def stand_in_overrides(*flags):
    return f"site.carla.folder='{STAND_IN}' site.carla.flags={json.dumps(flags)}"


def port_of(folder, server):
    [*_, start] = (each for each in events(folder, process=server) if "started" in each["event"])
    words = psutil.Process(start["pid"]).cmdline()
    return next(int(each.partition("=")[2]) for each in words if "rpc-port" in each)


def misbehave(port, fault):
    """Returns once the server has taken it in."""
    with socket.create_connection(("127.0.0.1", port)) as connection:
        connection.sendall(msgpack.packb([0, 0, "misbehave", [[False], fault]]))
        if fault != "freeze":
            connection.recv(64)


def score(folder, traffic, *drives):
    """Each drive is a driver's name and a route."""
    stage, traffic = Stage.load(Path(folder)), TrafficSettings(**traffic)
    return [
        record
        for driver, route in drives
        for record in run_trials(
            [Trial(stage, route, 0)], Conditions(traffic, CarlaSettings()), RULE_BASED[driver]
        )
    ]


def compare(folder):
    """What both simulators show at the start, and where one set of actions takes the ego."""
    stage, traffic = Stage.load(Path(folder)), TrafficSettings(vehicles=0, walkers=0, signals=False)
    shown = []
    for carla in (None, CarlaSettings(ticks_per_step=2)):
        simulator = make_simulator([stage], Conditions(traffic, carla, scoring=None))
        simulator.start({0: (0, 0)})
        ego = simulator.actors[0, EGO]
        start, way = complex(ego.x, ego.y), complex(ego.cos, ego.sin)
        view = simulator.birds_eye_views(BirdsEyeSettings(size_px=64, behind_px=20))
        first = {"scene": simulator.observations()["scene"].tolist(), "view": view.tolist()}
        for _ in range(15):
            simulator.step(np.array([[0.3, 0.6]]))
        moved, episode = (complex(ego.x, ego.y) - start) / way, simulator.episodes[0]
        motion = [moved.real, moved.imag, ego.speed_mps, episode.yaw_rate_rps]
        shown.append(first | {"motion": [*motion, episode.acceleration_mps2]})
    return shown
