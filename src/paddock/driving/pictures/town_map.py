"""A map of a whole town."""

import itertools
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from paddock.driving.maps.town import Signal, Town
from paddock.driving.pictures.canvas import SIGNS, Canvas, places
from paddock.files import save_png

_MAP_PX = 1600
_ROUTES = ("#ff8c1a", "#2f7ed8", "#18a999", "#e4457b", "#8e5bd9", "#e0c000")


def draw_map(town: Town, routes: Sequence[np.ndarray], title: str, path: Path) -> None:
    """The whole town, with each route in a colour of its own from a dot at its start."""
    low, high = (complex(f(town.points["x"]), f(town.points["y"])) for f in (np.min, np.max))
    extent = high - low
    px_per_m = 0.88 * _MAP_PX / max(extent.real, extent.imag, 50)
    size_px = max(round(extent.real * px_per_m) + 190, 900), round(extent.imag * px_per_m) + 190
    canvas = Canvas((low + high) / 2, size_px, px_per_m)
    lanes = canvas.roads(town)
    for route, colour in zip(routes, itertools.cycle(_ROUTES)):
        canvas.line(places(route), colour, 1.2, least_px=4)
        canvas.dot(places(route)[0], colour, 6)
    for lane in lanes[town.lanes["signal"][lanes] != Signal.NONE]:
        canvas.stop_line(town, lane, SIGNS[town.lanes["signal"][lane]])
    size = f"{extent.real:,.0f} m x {extent.imag:,.0f} m"
    canvas.caption(f"{title}   {size}   red: light, violet: stop, white: yield", 20)
    save_png(canvas.image(), path)
