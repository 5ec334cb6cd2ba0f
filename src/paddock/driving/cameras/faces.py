"""Everything that the cameras see is a flat, convex face with four corners and one colour."""

from enum import IntEnum

import numpy as np
from numpy.typing import ArrayLike

from paddock.driving.cameras.rig import Label
from paddock.driving.maps.town import record

Range = tuple[ArrayLike, ArrayLike]


class Finish(IntEnum):
    MATT = 0
    GROUND = 1
    """Shines when it is wet."""
    PAINT = 2
    """Takes its actor's colour."""
    BRAKE_LAMP = 3
    SIGNAL_LAMP = 4
    """Glows while the light of `lane` is in `state`."""


# It shows only from the side to which the cross product of its edges points.
FACE = record(
    corners=("f4", (4, 3)), colour=("f4", (3,)), lane="i4", state="i1", finish="i1", label="u1"
)

# By corner, whether it is at the high end of x, y and z.
_SIDES = {
    "top": ((0, 0, 1), (1, 0, 1), (1, 1, 1), (0, 1, 1)),
    "front": ((1, 0, 0), (1, 1, 0), (1, 1, 1), (1, 0, 1)),
    "back": ((0, 0, 0), (0, 0, 1), (0, 1, 1), (0, 1, 0)),
    "right": ((0, 1, 0), (0, 1, 1), (1, 1, 1), (1, 1, 0)),
    "left": ((0, 0, 0), (1, 0, 0), (1, 0, 1), (0, 0, 1)),
}


def faces(
    corners: np.ndarray, colour: ArrayLike, label: Label, finish: Finish = Finish.MATT
) -> np.ndarray:
    """`corners` ends in axes of four corners and three coordinates. The others are kept."""
    made = np.zeros(corners.shape[:-2], FACE)
    made["corners"], made["colour"], made["label"], made["finish"] = corners, colour, label, finish
    return made


def box(ahead: Range, right: Range, up: Range, sides: str = " ".join(_SIDES)) -> np.ndarray:
    """Corners by side. If the limits are arrays, it gives a box for each of their elements."""
    limits = np.stack(np.broadcast_arrays(*ahead, *right, *up), axis=-1)
    ends = np.array([_SIDES[side] for side in sides.split()])
    return limits[..., ends + np.array([0, 2, 4])]


def placed(corners: np.ndarray, poses: np.ndarray) -> np.ndarray:
    """A shape in the frame of each of `poses`, as the town has it."""
    x, y, z, cos, sin = (poses[name][:, None, None] for name in ("x", "y", "z", "cos", "sin"))
    ahead, right, up = np.moveaxis(corners, -1, 0)
    return np.stack([x + ahead * cos - right * sin, y + ahead * sin + right * cos, z + up], axis=-1)


def joined(*parts: np.ndarray) -> np.ndarray:
    return np.concatenate([part.ravel() for part in parts], dtype=FACE).view(FACE)
