"""The embedded simulator's cameras."""

import functools
import math

import numpy as np

from paddock.driving.cameras.faces import FACE
from paddock.driving.cameras.raster import Film
from paddock.driving.cameras.render import develop, expose
from paddock.driving.cameras.rig import FAR_M, Shot, depth_image, semantic_image
from paddock.driving.cameras.scenery import Scenery
from paddock.driving.cameras.settings import CameraSettings, yaw_and_kind
from paddock.driving.cameras.weather import WEATHERS
from paddock.driving.routes.stage import Stage
from paddock.driving.sim.simulator import EmbeddedSimulator
from paddock.driving.task.kernels import bind
from paddock.driving.task.state import EGO


@functools.lru_cache(maxsize=8)
def _scenery_of(stage: Stage, signals: bool) -> Scenery:
    return Scenery(stage.town, stage.town_name, signals)


class EmbeddedCameras:
    def __init__(self, simulator: EmbeddedSimulator, settings: CameraSettings) -> None:
        self._simulator, self._settings = simulator, settings
        self._weathers = [WEATHERS[1]] * len(simulator.stages)
        # Colours are smoothed. Depths and labels must not be, so they take one sample a pixel.
        self._exact, self._fine = (self._film(samples) for samples in (1, 2))
        world = simulator.stages[0].town, np.zeros(0, FACE), simulator.state, 0
        self._expose = bind(expose, *world, WEATHERS[1], 0.0, 0.0, self._fine)

    def _film(self, samples: int) -> Film:
        settings = self._settings
        shape = samples * settings.height_px, samples * settings.width_px
        focal_px = shape[1] / 2 / math.tan(math.radians(settings.fov_deg / 2))
        return Film(focal_px, np.zeros(shape, np.float32), np.zeros(shape, np.uint32))

    def begin(self, world: int, weather: int) -> None:
        self._weathers[world] = WEATHERS[weather]

    def shoot(self, world: int) -> Shot:
        frame = int(self._simulator.episodes["steps"][world])
        return Shot(frame, {name: self._image(world, name, frame) for name in self._settings.names})

    def _image(self, world: int, name: str, frame: int) -> np.ndarray:
        simulator, (yaw_deg, kind) = self._simulator, yaw_and_kind(name)
        stage, ego = simulator.stages[world], simulator.actors[world, EGO]
        scenery = _scenery_of(stage, simulator.rules.signals).around(ego["x"], ego["y"])
        film, weather = self._fine if kind == "RGB" else self._exact, self._weathers[world]
        angles_rad = math.radians(yaw_deg), math.radians(self._settings.pitch_deg)
        self._expose(stage.town, scenery, simulator.state, world, weather, *angles_rad, film)
        if kind == "Depth":
            return depth_image(1 / np.maximum(np.abs(film.nearness), 1 / FAR_M, dtype=float))
        if kind == "SemanticSeg":
            return semantic_image(film.samples >> 24)
        image = np.empty((*self._exact.samples.shape, 3), np.uint8)
        develop(film.samples, weather.rain, 360 * frame + yaw_deg, image)
        return image
