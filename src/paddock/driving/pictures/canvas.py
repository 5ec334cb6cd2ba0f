"""A picture that is drawn in metres."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from paddock.driving.maps.town import Signal, Surface, Town

GROUND, MARKS, INK = "#dfe6d5", "#c9ccd1", "#1d2129"
SURFACES = {
    Surface.SIDEWALK: "#c4c4bc",
    Surface.SHOULDER: "#8b8f96",
    Surface.PARKING: "#6f747c",
    Surface.DRIVING: "#555a63",
}
SIGNS = {Signal.LIGHT: "#f03b30", Signal.STOP: "#d65cf0", Signal.YIELD: "#ffffff"}
# Pillow does not smooth edges, so pictures are drawn this much larger and then reduced.
_OVERSAMPLING = 2


def places(records: np.ndarray) -> np.ndarray:
    return records["x"] + 1j * records["y"]


def directions(records: np.ndarray) -> np.ndarray:
    return records["cos"] + 1j * records["sin"]


class Canvas:
    """North is up. Places are x + iy in metres."""

    def __init__(self, centre: complex, size_px: tuple[int, int], px_per_m: float) -> None:
        self._image = Image.new("RGB", [_OVERSAMPLING * each for each in size_px], GROUND)
        self._draw, self._scale = ImageDraw.Draw(self._image), px_per_m * _OVERSAMPLING
        self._corner = centre - complex(*size_px) / 2 / px_per_m
        self._size_m = complex(*size_px) / px_per_m

    def _pixels(self, corners: np.ndarray) -> list[float]:
        return ((corners - self._corner) * self._scale).astype(complex).view(float).tolist()

    def polygon(self, corners: np.ndarray, colour: str, outline: str | None = None) -> None:
        self._draw.polygon(self._pixels(corners), colour, outline)

    def line(self, corners: np.ndarray, colour: str, width_m: float, least_px: int = 1) -> None:
        width_px = max(round(width_m * self._scale), least_px)
        self._draw.line(self._pixels(corners), colour, width_px)

    def dot(self, place: complex, colour: str, radius_px: float) -> None:
        x, y = self._pixels(np.array([place]))
        self._draw.circle((x, y), radius_px * _OVERSAMPLING, colour, INK)

    def caption(self, text: str, size_px: int) -> None:
        height_px = 1.8 * size_px * _OVERSAMPLING
        self._draw.rectangle((0, 0, self._image.width, height_px), INK)
        font = ImageFont.load_default(size_px * _OVERSAMPLING)
        self._draw.text((height_px / 3, height_px / 2), text, "white", font, anchor="lm")

    def roads(self, town: Town) -> np.ndarray:
        """Draws the lanes in view, and returns them."""
        x, y = town.points["x"] - self._corner.real, town.points["y"] - self._corner.imag
        in_view = (x > -5) & (y > -5) & (x < self._size_m.real + 5) & (y < self._size_m.imag + 5)
        lanes = np.unique(town.points["lane"][in_view])
        surfaces = town.points["surface"][town.lanes["first_point"][lanes]]
        edges = []
        for surface, colour in SURFACES.items():
            for lane in lanes[surfaces == surface]:
                points = town.points_of(lane)
                across = 1j * directions(points) * points["half_width_m"]
                left, right = places(points) - across, places(points) + across
                self.polygon(np.concatenate([left, right[::-1]]), colour, colour)
                if surface == Surface.DRIVING and town.lanes["junction"][lane] < 0:
                    edges += [left, right]
        if self._scale > 2:  # Any smaller, and the marks would hide the road.
            for edge in edges:
                self.line(edge, MARKS, 0.12)
        return lanes

    def stop_line(self, town: Town, lane: int, colour: str) -> None:
        start = town.points_of(lane)[:1]
        across = 1j * directions(start) * start["half_width_m"]
        self.line(places(start) + across * [-1, 1], colour, 0.8, least_px=5)

    def image(self) -> Image.Image:
        return self._image.reduce(_OVERSAMPLING)
