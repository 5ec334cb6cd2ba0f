"""Fill shapes in one channel of an image. Places are (column, row), with centres at +0.5."""

import math

import numpy as np

from paddock.driving.task.kernels import routine

Place = tuple[float, float]


@routine
def fill_quad(image: np.ndarray, a: Place, b: Place, c: Place, d: Place, value: int) -> None:
    """Set the pixels whose centres are in a convex quadrilateral, given by its corners in order."""
    rows, columns = image.shape
    if max(a[0], b[0], c[0], d[0]) < 0 or min(a[0], b[0], c[0], d[0]) > columns:
        return
    first = max(math.ceil(min(a[1], b[1], c[1], d[1]) - 0.5), 0)
    end = min(math.ceil(max(a[1], b[1], c[1], d[1]) - 0.5), rows)
    edges = (_edge(a, b), _edge(b, c), _edge(c, d), _edge(d, a))
    for row in range(first, end):
        y, left, right = row + 0.5, float(columns), 0.0
        for top, bottom, x_at_top, slope in edges:
            if top <= y < bottom:
                x = x_at_top + slope * (y - top)
                left, right = min(left, x), max(right, x)
        image[row, max(math.ceil(left - 0.5), 0) : max(math.ceil(right - 0.5), 0)] = value


@routine
def _edge(one: Place, other: Place) -> tuple[float, float, float, float]:
    upper, lower = (one, other) if one[1] < other[1] else (other, one)
    return upper[1], lower[1], upper[0], (lower[0] - upper[0]) / max(lower[1] - upper[1], 1e-9)


@routine
def draw_line(image: np.ndarray, start: Place, end: Place, value: int) -> None:
    """One pixel wide, so that it shows at any scale."""
    rows, columns = image.shape
    across, down = end[0] - start[0], end[1] - start[1]
    steps = max(math.ceil(max(abs(across), abs(down))), 1)
    for step in range(steps + 1):
        x, y = start[0] + across * (step / steps), start[1] + down * (step / steps)
        if 0 <= x < columns and 0 <= y < rows:
            image[int(y), int(x)] = value
