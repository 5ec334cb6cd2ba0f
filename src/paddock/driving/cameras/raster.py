"""Fill a face as a pinhole camera sees it, behind whatever is nearer.

The ray through a sample is (1, right, up) in the camera's frame. It meets a convex face if it is on
the inner side of the plane through the camera and each edge. Those tests are linear along a row,
as is one over the depth. So nothing has to be clipped, even if it reaches behind the camera.
"""

import math
from typing import NamedTuple

import numpy as np

from paddock.driving.task.geometry import clip
from paddock.driving.task.kernels import routine

Vector = tuple[float, float, float]
Corners = tuple[Vector, Vector, Vector, Vector]
_NEAR_M = 0.01


class Film(NamedTuple):
    focal_px: float
    nearness: np.ndarray
    """One over the depth. Where no face has been drawn it is negated, so that any face wins."""
    samples: np.ndarray
    """Red in the lowest byte, then green, blue and the label."""


@routine
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@routine
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@routine
def minus(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@routine
def normal_of(corners: Corners) -> Vector:
    return cross(minus(corners[2], corners[0]), minus(corners[3], corners[1]))


@routine
def may_show(film: Film, corners: Corners) -> bool:
    """False if it is wholly behind the camera or to one side of the view, or faces away."""
    reach = film.samples.shape[1] / 2 / film.focal_px
    past_left = past_right = True
    for ahead_m, right_m, _ in corners:
        past_left &= right_m < -reach * ahead_m
        past_right &= right_m > reach * ahead_m
    is_behind = max(corners[0][0], corners[1][0], corners[2][0], corners[3][0]) < _NEAR_M
    return not (past_left or past_right or is_behind) and dot(normal_of(corners), corners[0]) < 0


@routine
def fill(film: Film, corners: Corners, sample: int) -> None:
    rows, columns = film.samples.shape
    a, b, c, d = corners
    edges = cross(a, b), cross(b, c), cross(c, d), cross(d, a)
    normal = normal_of(corners)
    offset, middle = dot(normal, a), (columns - 1) / 2
    slope = normal[1] / offset / film.focal_px
    first_row, end_row = _rows_of(film, corners)
    for row in range(first_row, end_row):
        up = ((rows - 1) / 2 - row) / film.focal_px
        left, right = 0.0, float(columns)
        for edge in edges:
            at_middle = (edge[0] + edge[2] * up) * film.focal_px
            if edge[1] > 0:
                right = min(right, middle - at_middle / edge[1])
            elif edge[1] < 0:
                left = max(left, middle - at_middle / edge[1])
            elif at_middle > 0:
                right = 0.0
        if left < right:
            first, end = math.ceil(left), math.ceil(right)
            at_first = (normal[0] + normal[2] * up) / offset + slope * (first - middle)
            kept, samples = film.nearness[row, first:end], film.samples[row, first:end]
            for index in range(len(kept)):  # Without a branch, so that it is vectorised.
                nearness = np.float32(at_first) + np.float32(slope) * np.float32(index)
                samples[index] = np.uint32(sample) if nearness > kept[index] else samples[index]
                kept[index] = max(kept[index], nearness)


@routine
def _rows_of(film: Film, corners: Corners) -> tuple[int, int]:
    rows = film.samples.shape[0]
    top, bottom = float(rows), 0.0
    for ahead_m, _, up_m in corners:
        if ahead_m < _NEAR_M:
            return 0, rows
        row = (rows - 1) / 2 - film.focal_px * up_m / ahead_m
        top, bottom = min(top, row), max(bottom, row)
    return math.ceil(clip(top, 0.0, rows)), math.ceil(clip(bottom, 0.0, rows))
