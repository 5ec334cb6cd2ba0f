"""One frame of each robot's film. They need no display and no GL library."""

from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from paddock.studies.pac_bayes.robots import corridor
from paddock.studies.pac_bayes.robots.camera import depth_picture

_SIZE_PX, _SHARPER = (560, 300), 2
_ROBOT, _FAR_SIDE, _THING, _FAINT, _GOAL = "#e66100", "#f5bd93", "#44546a", "#dde3ea", "#1a9850"


class _Sheet:
    """Points are complex numbers in metres, with the imaginary axis upwards."""

    def __init__(self, centre: complex, px_per_m: float) -> None:
        self._centre, self._scale = centre, px_per_m * _SHARPER
        self._image = Image.new("RGB", (_SIZE_PX[0] * _SHARPER, _SIZE_PX[1] * _SHARPER), "white")
        self._pen = ImageDraw.Draw(self._image)

    def _pixels(self, points: Any) -> list[tuple[float, float]]:
        middle = complex(*self._image.size) / 2
        places = middle + np.conj(np.ravel(points) - self._centre) * self._scale
        return [(each.real, each.imag) for each in places]

    def line(self, points: Any, colour: str, width_m: float) -> None:
        width_px = max(round(width_m * self._scale), _SHARPER)
        if pixels := self._pixels(points):
            self._pen.line(pixels, colour, width_px, joint="curve")

    def shape(self, points: Any, colour: str) -> None:
        self._pen.polygon(self._pixels(points), colour)

    def disc(self, centre: complex, radius_m: float, colour: str) -> None:
        self._pen.circle(self._pixels(centre)[0], radius_m * self._scale, colour)

    def finish(self, caption: str, depths_m: np.ndarray | None = None) -> Image.Image:
        image = self._image.reduce(_SHARPER)
        ImageDraw.Draw(image).text((6, 3), caption, "black", font_size=12)
        if depths_m is not None:
            image.paste(depth_picture(depths_m, 150), (_SIZE_PX[0] - 154, 4))
        return image


def draw_flight(
    cylinders: np.ndarray, path: np.ndarray, depths_m: np.ndarray, caption: str
) -> Image.Image:
    """From above, flying to the right. A cylinder is dark where it is at the quadrotor's height."""
    sheet, height_m = _Sheet(9.9 + 0.3j, 26), path[-1, 2]
    spans = []
    for x, y, radius_m, u, v, w in cylinders:
        along = np.linspace(-1, 1, 201) * corridor.CYLINDER_HALF_M
        points, heights_m = y + along * v - 1j * (x + along * u), along * w
        is_inside = (abs(points.imag) < corridor.HALF_WIDTH_M) & (abs(points.real - 7) < 7.5)
        is_inside &= (heights_m >= 0) & (heights_m <= corridor.HEIGHT_M)
        sheet.line([*points[is_inside][:1], *points[is_inside][-1:]], _FAINT, 2 * radius_m)
        spans.append(
            (points[is_inside & (abs(heights_m - height_m) < 0.1 + radius_m / 2)], radius_m)
        )
    for points, radius_m in spans:
        for point in points:
            sheet.disc(point, radius_m, _THING)
    for wall in (1j * corridor.HALF_WIDTH_M, -1j * corridor.HALF_WIDTH_M):
        sheet.line([wall, wall + corridor.LENGTH_M], _THING, 0.1)
    sheet.line(track := path[:, 1] - 1j * path[:, 0], _ROBOT, 0.05)
    sheet.disc(track[-1], corridor.DISC_RADIUS_M, _ROBOT)
    return sheet.finish(f"{caption}, height {height_m:.1f} m", depths_m)


def draw_trot(
    boxes: np.ndarray, legs: np.ndarray, depths_m: np.ndarray, caption: str
) -> Image.Image:
    """From the right. `legs` has each link's motor, knee and tip. The last box is the goal."""
    links = legs[..., 0] + 1j * legs[..., 2]
    middle = links[:, 0].mean().real
    sheet, corners = _Sheet(middle + 0.3 + 0.3j, 250), np.array([1 + 1j, 1 - 1j, -1 - 1j, -1 + 1j])
    for index, (x, z, pitch, half) in enumerate(boxes):
        colour = _GOAL if index == len(boxes) - 1 else _THING
        sheet.shape(x + 1j * z + half * corners * np.exp(-1j * pitch), colour)
    sheet.shape(middle - 3j + 3 * corners, _THING)
    for side, colour in ((links[:4], _FAR_SIDE), (links[4:], _ROBOT)):
        sheet.line(side[:, 0], colour, 0.06)
        for link in side:
            sheet.line(link, colour, 0.014)
            sheet.disc(link[0], 0.04, colour)
    return sheet.finish(f"{caption}, at {middle:.1f} m", depths_m)


def draw_walk(
    leader: np.ndarray, places: np.ndarray, yaws_rad: np.ndarray, radius_m: float, caption: str
) -> Image.Image:
    """From above, with the leader's whole tube and the biped's footprints so far."""
    now, headings = len(places) - 1, np.exp(1j * yaws_rad)
    sheet = _Sheet((leader[now] + places[now]) / 2, 50)
    for place in leader:
        sheet.disc(place, radius_m, _FAINT)
    for step, tick in enumerate(range(1, len(places), 2)):
        foot = places[tick] + 0.075j * (-1) ** step * headings[tick]
        sheet.line(foot + headings[tick] * np.array([-0.07, 0.07]), _FAR_SIDE, 0.07)
    sheet.disc(leader[now], 0.12, _GOAL)
    sheet.line(places[now] + 0.15j * headings[now] * np.array([-1, 1]), _ROBOT, 0.08)
    sheet.disc(places[now], 0.07, _ROBOT)
    return sheet.finish(f"{caption}; the leader is green")
