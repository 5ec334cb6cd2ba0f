"""The minitaur's ground: a floor with ridges across it, each of two pitched boxes."""

import math

import numpy as np

from paddock.studies.pac_bayes.robots.camera import MISS_M
from paddock.studies.pac_bayes.robots.compiled import kernel, routine

HALF_SIDE_M, HALF_WIDTH_M = 0.25, 5.0
_RIDGES, _SPACING_M = 25, 0.5
_BAR_HALF_M, _BAR_TOP_M = 0.05, 0.15


def draw_boxes(seed: int, max_angle_deg: float) -> np.ndarray:
    """A row for each: its centre's x and z, its pitch about y, and half its side."""
    slopes = np.random.RandomState(seed).uniform(0, math.radians(max_angle_deg) * 2 / 3, _RIDGES)
    corner_m, sides = HALF_SIDE_M * 2**0.5, np.full(_RIDGES, HALF_SIDE_M)
    x, z = _SPACING_M * np.arange(1, _RIDGES + 1), -corner_m * np.sin(np.pi / 4 - slopes)
    further = x + 2 * corner_m * np.cos(np.pi / 4 + slopes)
    return (
        np.array([[x, z, -slopes, sides], [further, z, slopes, sides]])
        .transpose(2, 0, 1)
        .reshape(-1, 4)
    )


def with_goal_bar(boxes: np.ndarray, goal_m: float) -> np.ndarray:
    """It is seen, but not solid."""
    return np.vstack([boxes, [goal_m, _BAR_TOP_M - _BAR_HALF_M, 0, _BAR_HALF_M]])


@routine
def _span(start: float, step: float, half: float) -> tuple[float, float]:
    """When a ray enters and leaves the slab from -`half` to `half`."""
    per_step = 1 / (step + 1e-20)
    one, other = (-half - start) * per_step, (half - start) * per_step
    return min(one, other), max(one, other)


@kernel
def depths_from(boxes: np.ndarray, eye: np.ndarray, rays: np.ndarray) -> np.ndarray:
    depths = np.minimum(max(eye[2], 0.0) / np.maximum(-rays[2], 1e-9), MISS_M)
    for x, z, pitch, half in boxes:
        cos, sin = math.cos(pitch), math.sin(pitch)
        along, above = (
            cos * (eye[0] - x) - sin * (eye[2] - z),
            sin * (eye[0] - x) + cos * (eye[2] - z),
        )
        for pixel in range(len(depths)):
            a, b, c = rays[0, pixel], rays[1, pixel], rays[2, pixel]
            x_in, x_out = _span(along, cos * a - sin * c, half)
            y_in, y_out = _span(eye[1], b, HALF_WIDTH_M)
            z_in, z_out = _span(above, sin * a + cos * c, half)
            enters = max(x_in, y_in, z_in)
            is_hit = (enters < min(x_out, y_out, z_out)) & (enters > 0.01)
            depths[pixel] = min(depths[pixel], enters if is_hit else MISS_M)
    return depths
