"""CARLA's cameras. Images come late, out of step or not at all, so they go by frame number."""

import queue
import time
from typing import Any

import carla
import numpy as np

from paddock.driving.cameras.rig import Label, Shot, semantic_image
from paddock.driving.cameras.settings import AHEAD_M, HEIGHT_M, CameraSettings, yaw_and_kind
from paddock.driving.cameras.weather import PRESETS
from paddock.driving.carla.connection import leaving_on_failure
from paddock.driving.carla.simulator import CarlaSimulator
from paddock.runtime import heartbeat

_BLUEPRINTS = {"RGB": "rgb", "Depth": "depth", "SemanticSeg": "semantic_segmentation"}
_MOST_DROPPED_IN_A_ROW = 20
_TAGS = {
    Label.BUILDING: "Buildings",
    Label.FENCE: "Fences GuardRail",
    Label.OTHER: "Other Static Dynamic Water Ground Bridge RailTrack",
    Label.PEDESTRIAN: "Pedestrians Rider",
    Label.POLE: "Poles",
    Label.ROAD_LINE: "RoadLines",
    Label.ROAD: "Roads",
    Label.SIDEWALK: "Sidewalks",
    Label.VEGETATION: "Vegetation Terrain",
    Label.VEHICLE: "Car Truck Bus Train Motorcycle Bicycle",
    Label.WALL: "Walls",
    Label.TRAFFIC_SIGN: "TrafficSigns TrafficLight",
}
_LABEL_BY_TAG = np.zeros(256, np.uint8)
for _label, _names in _TAGS.items():
    _LABEL_BY_TAG[[int(getattr(carla.CityObjectLabel, name)) for name in _names.split()]] = _label


class CarlaCameras:
    def __init__(self, simulator: CarlaSimulator, settings: CameraSettings) -> None:
        self._simulator, self._connection = simulator, simulator.connection
        self._settings = settings
        self._arrivals: dict[str, queue.SimpleQueue[Any]] = {}
        self._latest: Shot | None = None
        self._dropped_in_a_row = 0

    @leaving_on_failure()
    def begin(self, world: int, weather: int) -> None:
        self._connection.world.set_weather(getattr(carla.WeatherParameters, PRESETS[weather]))
        self._arrivals = {name: self._mount(name) for name in self._settings.names}
        self._simulator.hold_still()
        while not self.shoot(world):  # A sensor misses what is sent before its socket is attached.
            self._simulator.hold_still()

    def _mount(self, name: str) -> queue.SimpleQueue[Any]:
        world, settings, (yaw_deg, kind) = (
            self._connection.world,
            self._settings,
            yaw_and_kind(name),
        )
        blueprint = world.get_blueprint_library().find(f"sensor.camera.{_BLUEPRINTS[kind]}")
        blueprint.set_attribute("image_size_x", str(settings.width_px))
        blueprint.set_attribute("image_size_y", str(settings.height_px))
        blueprint.set_attribute("fov", str(settings.fov_deg))
        place = carla.Location(AHEAD_M, 0, HEIGHT_M)
        pose = carla.Transform(place, carla.Rotation(pitch=settings.pitch_deg, yaw=yaw_deg))
        sensor = world.spawn_actor(blueprint, pose, attach_to=self._simulator.ego.actor)
        self._connection.sensors.append(sensor)
        arrivals: queue.SimpleQueue[Any] = queue.SimpleQueue()
        sensor.listen(arrivals.put)
        return arrivals

    @leaving_on_failure()
    def shoot(self, world: int) -> Shot | None:
        frame = self._connection.world.get_snapshot().frame
        if self._latest and self._latest.frame == frame:
            return self._latest
        deadline_s = time.monotonic() + self._connection.image_timeout_s
        try:
            with heartbeat.waiting():
                images = {name: self._await(name, frame, deadline_s) for name in self._arrivals}
        except queue.Empty:
            self._dropped_in_a_row += 1
            if self._dropped_in_a_row > _MOST_DROPPED_IN_A_ROW:
                raise RuntimeError(
                    f"{self._dropped_in_a_row} frames in a row had no image in time. If the server "
                    "is only slow, raise site.carla.image_timeout_s."
                ) from None
            return None
        self._latest, self._dropped_in_a_row = Shot(frame, images), 0
        return self._latest

    def _await(self, name: str, frame: int, deadline_s: float) -> np.ndarray:
        """Images of earlier frames are thrown away."""
        while True:
            image = self._arrivals[name].get(timeout=max(deadline_s - time.monotonic(), 0))
            if image.frame == frame:
                break
        bgra = np.frombuffer(image.raw_data, np.uint8).reshape(image.height, image.width, 4)
        if yaw_and_kind(name)[1] == "SemanticSeg":
            return semantic_image(_LABEL_BY_TAG[bgra[..., 2]])
        return bgra[..., 2::-1].copy()
