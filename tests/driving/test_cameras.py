"""The embedded cameras, against a pinhole camera worked out by hand."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from straight_road import start, straight_stage

from paddock.driving.cameras.embedded import EmbeddedCameras
from paddock.driving.cameras.rig import Label
from paddock.driving.cameras.settings import CameraSettings
from paddock.driving.maps.town import Signal
from paddock.driving.routes.sources import random_stage
from paddock.driving.settings import TrafficSettings
from paddock.driving.task.state import Kind, Light

WIDTH, HEIGHT = 200, 88
FOCAL_PX = WIDTH / 2 / np.tan(np.radians(50))
YAWS = {"Central": 0, "Left": -30, "Right": 30}
SIZE = {"width_px": WIDTH, "height_px": HEIGHT}
ALL = CameraSettings(
    names=[side + kind for side in YAWS for kind in ("RGB", "Depth", "SemanticSeg")], **SIZE
)


def rays(yaw_deg):
    """Through each pixel: ahead of the car, to its right and up, for 1 m of depth."""
    rows, columns = np.mgrid[:HEIGHT, :WIDTH] + 0.5
    own = np.stack([0 * rows + FOCAL_PX, columns - WIDTH / 2, HEIGHT / 2 - rows], -1) / FOCAL_PX
    return own @ Rotation.from_euler("yz", [15, yaw_deg], degrees=True).as_matrix().T


def places_seen(images, side, ego):
    """In the town, for an ego that heads east."""
    depth_m = images[f"{side}Depth"] @ [1, 256, 256**2] / (256**3 - 1) * 1000
    return np.array([ego.x + 2, ego.y, 1.4]) + rays(YAWS[side]) * depth_m[..., None]


@pytest.mark.parametrize("side", YAWS)
def test_depths_and_labels_put_the_road_where_the_map_has_it(tmp_path, side):
    simulator, _, ego = start(straight_stage(tmp_path))
    images = EmbeddedCameras(simulator, ALL).shoot(0).images
    places, labels = places_seen(images, side, ego), images[f"{side}SemanticSeg"][..., 0]
    for label, (least_y, most_y) in {Label.ROAD: (-3.5, 3.5), Label.SIDEWALK: (3.5, 6.5)}.items():
        _, y, z = places[labels == label].T
        assert len(y) > 20 and least_y - 0.15 < y.min() and y.max() < most_y + 0.15
        assert np.abs(z).max() < 0.04
    inside = (np.abs(places[..., 1] - 1.75) < 1.5) & (places[..., 0] < 60)
    assert (labels[inside] == Label.ROAD).all()


@pytest.mark.parametrize(
    ("kind", "label", "half_sizes_m"),
    [(Kind.VEHICLE, Label.VEHICLE, (2.4, 1.0)), (Kind.WALKER, Label.PEDESTRIAN, (0.3, 0.3))],
)
def test_an_actor_shows_where_it_stands(tmp_path, kind, label, half_sizes_m):
    simulator, _, ego = start(straight_stage(tmp_path), TrafficSettings(vehicles=1, walkers=0))
    cameras, place = EmbeddedCameras(simulator, ALL), [ego.x + 10, ego.y - 1]
    simulator.actors[0, 1] = (*place, 0, 1, 0, 0, *half_sizes_m, kind, 0)
    images = cameras.shoot(0).images
    for side in YAWS:
        places = places_seen(images, side, ego)[images[f"{side}SemanticSeg"][..., 0] == label]
        assert len(places) > 30 and 1.2 < places[:, 2].max() < 2.2
        assert (np.abs(places[:, :2] - place) < np.add(half_sizes_m, 0.1)).all()
    simulator.actors["kind"][0, 1] = Kind.ABSENT
    assert (cameras.shoot(0).images["CentralRGB"] != images["CentralRGB"]).any(-1).sum() > 30


def test_a_light_shows_its_colour_and_each_weather_its_own_look():
    stage = random_stage("Alder", routes=1)
    simulator, _, ego = start(stage, strict=False)
    lanes = stage.town.lanes
    lane = np.flatnonzero((lanes["signal"] == Signal.LIGHT) & (lanes["phases"] > 1))[0]
    line = stage.town.points[lanes["first_point"][lane]]
    ego.x, ego.y = line["x"] - 8 * line["cos"], line["y"] - 8 * line["sin"]
    ego.cos, ego.sin = line["cos"], line["sin"]
    cameras, seen = EmbeddedCameras(simulator, CameraSettings(**SIZE)), set()
    for simulator.state.worlds["light_offset_s"][0] in range(0, 48, 2):
        above = cameras.shoot(0).images["CentralRGB"][:20, 90:110]
        red, green, blue = above.reshape(-1, 3).T.astype(int)
        shown = {
            Light.RED: (red > 200) & (green < 80),
            Light.YELLOW: (red > 200) & (green > 170) & (blue < 80),
            Light.GREEN: (green > 200) & (red < 80),
        }
        assert [each for each in shown if shown[each].any()] == [simulator.light_of(0, lane)]
        seen.add(simulator.light_of(0, lane))
    assert seen == set(Light)

    looks = set()
    for weather in range(1, 15):
        cameras.begin(0, weather)
        looks.add(tuple(cameras.shoot(0).images["CentralRGB"].mean(axis=(0, 1)).round()))
    assert len(looks) == 14
