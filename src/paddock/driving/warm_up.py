"""Compile kernels into numba's cache: `python -m paddock.driving.warm_up [carla]`."""

import sys

from paddock.driving.cameras.embedded import EmbeddedCameras
from paddock.driving.cameras.settings import CameraSettings
from paddock.driving.carla.records import Records
from paddock.driving.routes.sources import random_stage
from paddock.driving.settings import BirdsEyeSettings, TrafficSettings
from paddock.driving.simulators import Conditions, make_embedded

if __name__ == "__main__":
    stage = random_stage("Alder", routes=1)
    for traffic in (TrafficSettings(background="leaderboard"), TrafficSettings()):
        simulator = make_embedded([stage], Conditions(traffic))
        simulator.start({0: (0, 0)})
        simulator.expert_actions()
    simulator.wide_observations()
    simulator.birds_eye_views(BirdsEyeSettings())
    simulator.advice(0, top_mps=10.0)
    EmbeddedCameras(simulator, CameraSettings()).shoot(0)
    if "carla" in sys.argv:
        Records(stage, TrafficSettings(), simulator.rules)
