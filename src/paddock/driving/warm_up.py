"""Compile the simulator's kernels into numba's cache: `python -m paddock.driving.warm_up`."""

from paddock.driving.routes.sources import random_stage
from paddock.driving.settings import BirdsEyeSettings, TrafficSettings
from paddock.driving.sim.simulator import Simulator

if __name__ == "__main__":
    simulator = Simulator([random_stage("Alder", routes=1)], TrafficSettings(), strict=True)
    simulator.expert_actions()
    simulator.birds_eye_views(BirdsEyeSettings())
