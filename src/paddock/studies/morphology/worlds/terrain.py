"""Ground that is drawn anew for each episode, as heights on a grid."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

CELL_M = 0.1
_TREADS_M = 0.0, 0.2, 0.4, 0.6, 0.6, 0.4, 0.2, 0.0
_BOXES, _BOX_HEIGHT_M, _CLEAR_AHEAD_M = 50, 4.0, 6.0
_RIM_M, _BUMP_SPACING_M = 1.3, 2.0


class Terrain(NamedTuple):
    draw: Callable[[np.ndarray, np.random.Generator], None]
    """Fills an array of zeros, by (y, x) from the back right corner, with heights in metres."""
    highest_m: float
    size_m: tuple[float, float] | None = None
    """The length and width that it is made for, if it does not fit any."""


def _cells(length_m: float) -> int:
    return round(length_m / CELL_M)


def _hill(rows: int, rng: np.random.Generator) -> np.ndarray:
    phases = np.linspace(0, np.pi, _cells(rng.choice([8, 16])))
    return rng.integers(6, 13) / 10 * np.sin(phases)


def _steps(rows: int, rng: np.random.Generator) -> np.ndarray:
    return np.repeat(_TREADS_M, _cells(rng.choice([24, 32])) // len(_TREADS_M))


def _rubble(rows: int, rng: np.random.Generator) -> np.ndarray:
    """Strips side by side, each a triangle wave with its peaks cut off."""
    shares, strips = np.linspace(0, 1, _cells(rng.choice([8, 16]))), rows // _cells(1.0) + 1
    phases = rng.choice([5, 7.5], (strips, 1)) * shares % 1
    waves = np.minimum(2 - np.abs(4 * phases - 2), rng.choice([0.2, 0.3], (strips, 1)))
    return np.repeat(waves.astype(np.float32), rng.integers(10, 20, strips), axis=0)[:rows]


def _varied(heights: np.ndarray, rng: np.random.Generator) -> None:
    rows, columns = heights.shape
    end = _cells(6)
    while (end := end + _cells(rng.choice([2, 4, 6]))) < columns:
        obstacle = (_hill, _steps, _rubble)[rng.integers(3)](rows, rng)
        if end + obstacle.shape[-1] <= columns:
            heights[:, end : (end := end + obstacle.shape[-1])] = obstacle


def _boxes(heights: np.ndarray, rng: np.random.Generator) -> None:
    """None overlaps another, or stands where the body starts."""
    placed = 0
    while placed < _BOXES:
        size = rng.integers(1, 7, 2) * _cells(1)
        row, column = rng.integers((0, _cells(_CLEAR_AHEAD_M)), heights.shape - size)
        if not heights[
            max(row - 1, 0) : row + size[0] + 1, column - 1 : column + size[1] + 1
        ].any():
            heights[row : row + size[0], column : column + size[1]] = _BOX_HEIGHT_M
            placed += 1


def _bowl(heights: np.ndarray, rng: np.random.Generator) -> None:
    """A ring-shaped ridge, half way to the edge, times smooth bumps."""
    ridge, smoothing = _bowl_parts(len(heights))
    bumps = rng.uniform(0.15, 1, (smoothing.shape[1],) * 2).astype(np.float32)
    np.multiply(ridge, (smoothing @ bumps @ smoothing.T).clip(0, 1), out=heights)


@functools.cache
def _bowl_parts(points: int) -> tuple[np.ndarray, np.ndarray]:
    from scipy.interpolate import CubicSpline  # Slow to load, and only this world needs it.

    across, knots = np.linspace(-1, 1, points), round(points * CELL_M / _BUMP_SPACING_M)
    radii = np.hypot(across, across[:, None]).clip(0.04, 1)
    smoothing = CubicSpline(np.linspace(-1, 1, knots), np.eye(knots))(across)
    return (_RIM_M * np.sin(np.pi * radii) ** 2).astype(np.float32), smoothing.astype(np.float32)


VARIED = Terrain(_varied, highest_m=1.2)
BOXES = Terrain(_boxes, _BOX_HEIGHT_M, size_m=(150, 60))
BOWL = Terrain(_bowl, _RIM_M, size_m=(100, 100))
