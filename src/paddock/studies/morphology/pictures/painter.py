"""Shapes in perspective, painted from far to near."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from paddock.studies.morphology.bodies.skeleton import HEAD_RADIUS_M, LIMB_RADIUS_M

Colour = tuple[int, int, int]
Heights = Callable[[np.ndarray], np.ndarray]
"""Of the ground, at x + iy."""
SKY, INK = (244, 246, 249), (40, 44, 52)
_TILES, _SHADOW = np.array([(226, 229, 222), (205, 211, 202)]), (165, 171, 165)
_HEAD, _BY_SIDE = (232, 106, 51), {0: (226, 176, 84), 1: (74, 134, 200), -1: (116, 176, 232)}
_SUN = np.array([-0.3, -0.4, 0.87])
# The camera is to the body's right, a little ahead and above.
_BACKWARDS = np.array([0.36, -0.86, 0.36]) / np.linalg.norm([0.36, -0.86, 0.36])
_RIGHT = np.cross([0, 0, 1], _BACKWARDS) / np.hypot(*_BACKWARDS[:2])
_TO_CAMERA = np.stack([_RIGHT, np.cross(_RIGHT, _BACKWARDS), -_BACKWARDS], axis=1)
_FOCAL_LENGTH, _NEAREST_M, _HAZE_M = 1.6, 0.2, 13.0  # The first is in heights of the picture.
_SUPERSAMPLING = 2


class Capsule(NamedTuple):
    start: np.ndarray
    end: np.ndarray
    radius_m: float
    colour: Colour


def capsules_of(head: np.ndarray, limbs: np.ndarray, sides: Sequence[int]) -> list[Capsule]:
    """`limbs` has each one's two ends."""
    parts = zip(limbs, sides, strict=True)
    return [
        Capsule(head, head, HEAD_RADIUS_M, _HEAD),
        *(Capsule(start, end, LIMB_RADIUS_M, _BY_SIDE[side]) for (start, end), side in parts),
    ]


class Painter:
    def __init__(self, size_px: tuple[int, int], focus: np.ndarray, distance_m: float) -> None:
        self._size_px = np.multiply(size_px, _SUPERSAMPLING)
        self._focus, self._eye = focus, focus + distance_m * _BACKWARDS
        self._image = Image.new("RGB", tuple(self._size_px), SKY)
        self._draw = ImageDraw.Draw(self._image)

    def _project(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Their pixels, and the pixels per metre there, which are 0 behind the camera."""
        seen = (points - self._eye) @ _TO_CAMERA
        depths_m = np.where(seen[..., 2] > _NEAREST_M, seen[..., 2], np.inf)
        scales = _FOCAL_LENGTH * self._size_px[1] / depths_m
        return self._size_px / 2 + seen[..., :2] * scales[..., None], scales

    def ground(self, heights_m: Heights, cell_m: float) -> None:
        """Checks of a metre, which fade into the sky."""
        across = np.arange(-_HAZE_M, _HAZE_M, cell_m)
        points = complex(*self._focus[:2].round()) + across + 1j * across[:, None]
        grid = np.stack([points.real, points.imag, heights_m(points)], axis=-1)
        quads = np.stack([grid[:-1, :-1], grid[:-1, 1:], grid[1:, 1:], grid[1:, :-1]], axis=2)
        centres = (quads := quads.reshape(-1, 4, 3)).mean(axis=1)
        colours = _TILES[np.floor(centres[:, :2]).sum(axis=1).astype(int) % 2] * _light_on(quads)
        haze = np.linalg.norm((centres - self._focus)[:, :2], axis=1, keepdims=True) / _HAZE_M
        self._polygons(quads, colours + haze.clip(0, 1) ** 2 * (SKY - colours))

    def solid(self, faces: np.ndarray, colour: Colour) -> None:
        """`faces` are by (face, corner, xyz)."""
        self._polygons(faces, _light_on(faces) * colour)

    def _polygons(self, faces: np.ndarray, colours: np.ndarray) -> None:
        pixels, scales = self._project(faces)
        is_seen = (scales > 0).all(axis=1) & (pixels.max(axis=1) >= 0).all(axis=1)
        is_seen &= (pixels.min(axis=1) <= self._size_px).all(axis=1)
        order = np.flatnonzero(is_seen)[scales[is_seen].mean(axis=1).argsort()]
        corners = pixels.reshape(len(faces), -1)[order].tolist()
        for each, colour in zip(corners, colours[order].astype(int).tolist(), strict=True):
            self._draw.polygon(each, tuple(colour))

    def shadows(self, capsules: Iterable[Capsule], heights_m: Heights) -> None:
        for start, end, radius_m, _ in capsules:
            ends = np.stack([start, end])
            ends[:, 2] = heights_m(ends[:, 0] + 1j * ends[:, 1])
            pixels, scales = self._project(ends)
            self._stroke(pixels, 0.7 * radius_m * scales.mean(), _SHADOW)

    def capsules(self, capsules: Sequence[Capsule]) -> None:
        """Each is a dark stroke with lighter ones on it, nearer to the sun."""
        pixels, scales = self._project(np.array([each[:2] for each in capsules]))
        for index in scales.mean(axis=1).argsort():
            _, _, radius_m, colour = capsules[index]
            radius_px, ends = radius_m * scales[index].mean(), pixels[index]
            for share, light in ((1, 0.72), (0.8, 0.9), (0.45, 1.08)):
                shade = np.multiply(colour, light).clip(0, 255).astype(int)
                shifted = ends - (1 - share) * radius_px / 2
                self._stroke(shifted, share * radius_px, tuple(shade))

    def _stroke(self, ends: np.ndarray, radius_px: float, colour: tuple[int, ...]) -> None:
        self._draw.line(ends.ravel().tolist(), colour, round(2 * radius_px))
        for end in ends.tolist():
            self._draw.circle(end, max(radius_px - 0.5, 0), colour)

    def picture(self, caption: str = "") -> Image.Image:
        image = self._image.reduce(_SUPERSAMPLING)
        write(image, (8, image.height - 21), caption)
        return image


def write(image: Image.Image, corner_px: tuple[int, int], text: str, size_px: int = 14) -> None:
    ImageDraw.Draw(image).text(corner_px, text, INK, ImageFont.load_default(size_px))


def _light_on(faces: np.ndarray) -> np.ndarray:
    normals = np.cross(faces[:, 2] - faces[:, 0], faces[:, -1] - faces[:, 1])
    facing = np.abs(normals @ _SUN) / np.linalg.norm(normals, axis=1)
    return (0.45 + 0.55 * facing / _SUN[2]).clip(0, 1.05)[:, None]
