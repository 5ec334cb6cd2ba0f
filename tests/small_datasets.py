"""Datasets that take a second to make: collected in this process, or as the original left them."""

import json

import numpy as np
from PIL import Image

from paddock.studies.imitation.collector import Collector
from paddock.studies.imitation.drive import Rig
from paddock.studies.imitation.settings import DatasetSettings

SMALL = {
    "cameras": {"names": ["CentralRGB", "LeftRGB"], "width_px": 48, "height_px": 20},
    "vehicles": [5, 10],
    "walkers": [5, 10],
    "record_every": 4,
}


def collector_of(stage, mode="expert", policy=None, seed=0, batch_size=1, **changes):
    dataset = DatasetSettings.parse(SMALL | changes)
    rig = Rig(dataset.cameras, dataset.radius_m, dataset.top_speed_kmh, None, batch_size)
    return Collector(stage, {"seed": seed, "mode": mode, "dataset": dataset.plain()}, rig, policy)


def contents(folder):
    files = (path for path in folder.glob("episode_*/*"))
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def frames_of(episode):
    return [episode.measurements(index) for index in range(len(episode))]


def write_original(folder, frames_by_episode, size=(80, 60)):
    """Frame f steers f / 100 and has the colour (f, episode, 200). The car stands at frame 0."""
    for number, frames in enumerate(frames_by_episode):
        (episode := folder / f"episode_{number:05d}").mkdir(parents=True)
        (episode / "metadata.json").write_text('{"weather": 3, "number_of_pedestrian": 60}')
        for frame in range(frames):
            player = {"transform": {"location": {"x": 5.0}}} | (
                {"forwardSpeed": 2.0} if frame else {}
            )
            fields = {
                "steer": frame / 100,
                "throttle": 0.5,
                "brake": 0.0,
                "directions": 0.0 if frame == frames - 1 else 3.0,
                "playerMeasurements": player,
                "nonPlayerAgents": [{"id": 7, "trafficLight": {}}, {"id": 8, "vehicle": {}}],
            }
            (episode / f"measurements_{frame:05d}.json").write_text(json.dumps(fields, indent=4))
            pixels = np.full((*size[::-1], 3), (frame, number, 200), np.uint8)
            pixels[: size[1] // 12] = 255  # Sky, which is to be cut off.
            Image.fromarray(pixels).save(episode / f"CentralRGB_{frame:05d}.png")
    (folder / "metadata.json").write_text('{"fov": 100, "car range": [30, 60]}')
    return folder
