"""What either simulator's cameras give: images of bytes by row, column and colour.

Depth and semantic images are coded as CARLA 0.8 coded them.
"""

from enum import IntEnum
from typing import NamedTuple, Protocol

import numpy as np

FAR_M = 1000.0
_DEPTH_STEPS = 2**24 - 1


class Label(IntEnum):
    """The red channel of a semantic image."""

    NONE = 0
    BUILDING = 1
    FENCE = 2
    OTHER = 3
    PEDESTRIAN = 4
    POLE = 5
    ROAD_LINE = 6
    ROAD = 7
    SIDEWALK = 8
    VEGETATION = 9
    VEHICLE = 10
    WALL = 11
    TRAFFIC_SIGN = 12


class Shot(NamedTuple):
    frame: int
    """The simulator's number for the moment that all the images show."""
    images: dict[str, np.ndarray]


class Cameras(Protocol):
    def begin(self, world: int, weather: int) -> None:
        """Once the world's episode has started."""

    def shoot(self, world: int) -> Shot | None:
        """The present moment, or None if one of its images was lost."""


def depth_image(depth_m: np.ndarray) -> np.ndarray:
    """Distance along the camera's axis, in 24 bits of which red holds the lowest."""
    steps = (np.minimum(depth_m, FAR_M) * (_DEPTH_STEPS / FAR_M)).round().clip(max=_DEPTH_STEPS)
    return steps.astype("<u4")[..., None].view(np.uint8)[..., :3].copy()


def semantic_image(labels: np.ndarray) -> np.ndarray:
    image = np.zeros((*labels.shape, 3), np.uint8)
    image[..., 0] = labels
    return image
