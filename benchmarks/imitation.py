"""How fast camera data is made."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from common import Figure, medians

from paddock.driving.cameras.settings import CameraSettings
from paddock.driving.routes.sources import random_stage
from paddock.driving.settings import BirdsEyeSettings
from paddock.studies.imitation.collector import Collector
from paddock.studies.imitation.dataset import Dataset
from paddock.studies.imitation.drive import Draw, Drive, Rig
from paddock.studies.imitation.nocrash import expert
from paddock.studies.imitation.settings import EYE, DatasetSettings

_DATASET = DatasetSettings(cameras=CameraSettings(names=(EYE,), width_px=200, height_px=88))
_RIG = Rig(_DATASET.cameras, _DATASET.radius_m, _DATASET.top_speed_kmh, carla=None)
_STEPS_PER_SIMULATED_S = 10


def cameras() -> Iterator[Figure]:
    """Along the expert's drives, in the densest of the dataset's traffic and each weather."""
    stage = random_stage("Alder", routes=len(_DATASET.weathers), length_m=200)

    def rate(birds_eye: bool) -> float:
        spent_s, images = 0.0, 0
        for route, weather in enumerate(_DATASET.weathers):
            draw = Draw(route, weather, _DATASET.vehicles[1], _DATASET.walkers[1], seed=route)
            drive, view = Drive(stage, draw, _RIG), BirdsEyeSettings()
            while not drive.outcome:
                start_s = time.process_time()
                drive.simulator.birds_eye_views(view) if birds_eye else drive.shoot()
                spent_s, images = spent_s + time.process_time() - start_s, images + 1
                drive.step(expert(drive))
        return images / spent_s

    ours, peer = medians(lambda: rate(birds_eye=False), lambda: rate(birds_eye=True))
    yield Figure("Camera, 200x88", "images per CPU-second", ours, "bird's-eye view", peer)


def recording() -> Iterator[Figure]:
    """All that a collector does: simulate, advise, render, encode, write and sync."""
    recipe = {"seed": 0, "mode": "expert", "dataset": _DATASET.plain()}
    collector = Collector(random_stage("Alder", routes=8, length_m=200), recipe, _RIG, None)

    def rate() -> float:
        with tempfile.TemporaryDirectory() as folder:
            start_s = time.process_time()
            list(collector.collect(Path(folder), range(4), redraws=20))
            spent_s = time.process_time() - start_s
            return sum(map(len, Dataset(folder))) / spent_s

    [ours] = medians(rate)
    unit = "frames per CPU-second"
    yield Figure("Recording", unit, ours, "one simulated second", _STEPS_PER_SIMULATED_S)
