"""Towns and drives seen from above, drawn with Pillow: no display or GPU is needed."""

import itertools
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont

from paddock.driving.maps.town import Signal, Surface, Town
from paddock.driving.sim.lights import clock_s, light_state
from paddock.driving.sim.simulator import Simulator
from paddock.driving.task.state import EGO, STEP_S, Kind, Light
from paddock.experiment.files import atomic_write

_GROUND, _MARKS, _INK = "#dfe6d5", "#c9ccd1", "#1d2129"
_SURFACES = {
    Surface.SIDEWALK: "#c4c4bc",
    Surface.SHOULDER: "#8b8f96",
    Surface.PARKING: "#6f747c",
    Surface.DRIVING: "#555a63",
}
_LIGHTS = {Light.GREEN: "#2ecc71", Light.YELLOW: "#f4c20d", Light.RED: "#f03b30"}
_SIGNS = {Signal.LIGHT: _LIGHTS[Light.RED], Signal.STOP: "#d65cf0", Signal.YIELD: "#ffffff"}
_EGO, _VEHICLE, _WALKER, _ROUTE = "#ff8c1a", "#8fc1ff", "#ff2e88", "#b98a55"
_ROUTES = ("#ff8c1a", "#2f7ed8", "#18a999", "#e4457b", "#8e5bd9", "#e0c000")

# Pillow does not smooth edges, so pictures are drawn this much larger and then reduced.
_OVERSAMPLING = 2
_MAP_PX, _FRAME_PX, _FRAME_VIEW_M = 1600, 480, 110.0
_STEPS_PER_FRAME, _FRAME_MS = 3, 70


def _places(records: np.ndarray) -> np.ndarray:
    return records["x"] + 1j * records["y"]


def _directions(records: np.ndarray) -> np.ndarray:
    return records["cos"] + 1j * records["sin"]


class _Canvas:
    """North is up. Places are x + iy in metres."""

    def __init__(self, centre: complex, size_px: tuple[int, int], px_per_m: float) -> None:
        self._image = Image.new("RGB", [_OVERSAMPLING * each for each in size_px], _GROUND)  # type: ignore[arg-type]
        self._draw, self._scale = ImageDraw.Draw(self._image), px_per_m * _OVERSAMPLING
        self._corner = centre - complex(*size_px) / 2 / px_per_m
        self._size_m = complex(*size_px) / px_per_m

    def _pixels(self, places: np.ndarray) -> list[float]:
        return ((places - self._corner) * self._scale).astype(complex).view(float).tolist()

    def polygon(self, places: np.ndarray, colour: str, outline: str | None = None) -> None:
        self._draw.polygon(self._pixels(places), colour, outline)

    def line(self, places: np.ndarray, colour: str, width_m: float, least_px: int = 1) -> None:
        width_px = max(round(width_m * self._scale), least_px)
        self._draw.line(self._pixels(places), colour, width_px)

    def dot(self, place: complex, colour: str, radius_px: float) -> None:
        x, y = self._pixels(np.array([place]))
        self._draw.circle((x, y), radius_px * _OVERSAMPLING, colour, _INK)

    def caption(self, text: str, size_px: int) -> None:
        height_px = 1.8 * size_px * _OVERSAMPLING
        self._draw.rectangle((0, 0, self._image.width, height_px), _INK)
        font = ImageFont.load_default(size_px * _OVERSAMPLING)
        self._draw.text((height_px / 3, height_px / 2), text, "white", font, anchor="lm")

    def roads(self, town: Town) -> np.ndarray:
        """Draws the lanes in view, and returns them."""
        x, y = town.points["x"] - self._corner.real, town.points["y"] - self._corner.imag
        in_view = (x > -5) & (y > -5) & (x < self._size_m.real + 5) & (y < self._size_m.imag + 5)
        lanes = np.unique(town.points["lane"][in_view])
        surfaces = town.points["surface"][town.lanes["first_point"][lanes]]
        edges = []
        for surface, colour in _SURFACES.items():
            for lane in lanes[surfaces == surface]:
                points = town.points_of(lane)
                across = 1j * _directions(points) * points["half_width_m"]
                left, right = _places(points) - across, _places(points) + across
                self.polygon(np.concatenate([left, right[::-1]]), colour, colour)
                if surface == Surface.DRIVING and town.lanes["junction"][lane] < 0:
                    edges += [left, right]
        if self._scale > 2:  # Any smaller, and the marks would hide the road.
            for edge in edges:
                self.line(edge, _MARKS, 0.12)
        return lanes

    def stop_line(self, town: Town, lane: int, colour: str) -> None:
        start = town.points_of(lane)[:1]
        across = 1j * _directions(start) * start["half_width_m"]
        self.line(_places(start) + across * [-1, 1], colour, 0.8, least_px=5)

    def image(self) -> Image.Image:
        return self._image.reduce(_OVERSAMPLING)


def draw_map(town: Town, routes: Sequence[np.ndarray], title: str, path: Path) -> None:
    """The whole town, with each route in a colour of its own from a dot at its start."""
    low, high = (complex(f(town.points["x"]), f(town.points["y"])) for f in (np.min, np.max))
    extent = high - low
    px_per_m = 0.88 * _MAP_PX / max(extent.real, extent.imag, 50)
    size_px = max(round(extent.real * px_per_m) + 190, 900), round(extent.imag * px_per_m) + 190
    canvas = _Canvas((low + high) / 2, size_px, px_per_m)
    lanes = canvas.roads(town)
    for route, colour in zip(routes, itertools.cycle(_ROUTES)):
        canvas.line(_places(route), colour, 1.2, least_px=4)
        canvas.dot(_places(route)[0], colour, 6)
    for lane in lanes[town.lanes["signal"][lanes] != Signal.NONE]:
        canvas.stop_line(town, lane, _SIGNS[town.lanes["signal"][lane]])
    size = f"{extent.real:,.0f} m x {extent.imag:,.0f} m"
    canvas.caption(f"{title}   {size}   red: light, violet: stop, white: yield", 20)
    with atomic_write(path) as file:
        canvas.image().save(file, "PNG")


def draw_scene(simulator: Simulator, world: int = 0, label: str = "") -> Image.Image:
    """One world, around its ego."""
    stage, state = simulator.stages[world], simulator.state
    town, episode, actors = stage.town, state.episodes[world], state.actors[world]
    canvas = _Canvas(_places(actors)[EGO], (_FRAME_PX, _FRAME_PX), _FRAME_PX / _FRAME_VIEW_M)
    lanes = canvas.roads(town)
    ahead = stage.course.waypoints_of(episode.route)[max(episode.passed_m - 1, 0) :][:100]
    canvas.line(_places(ahead), _ROUTE, 0.9)
    for lane in lanes[simulator.rules.signals & (town.lanes["signal"][lanes] != Signal.NONE)]:
        signal = town.lanes["signal"][lane]
        light = Light(light_state(town, lane, clock_s(state.worlds[world], episode)))
        canvas.stop_line(town, lane, _LIGHTS[light] if signal == Signal.LIGHT else _SIGNS[signal])
    for index, actor in reversed(list(enumerate(actors))):
        if actor.kind == Kind.WALKER:
            canvas.dot(_places(actor), _WALKER, 3)
        elif actor.kind == Kind.VEHICLE:
            front, side = actor.half_length_m, 1j * actor.half_width_m
            nose = [front - 0.5 + side, front + side / 2, front - side / 2, front - 0.5 - side]
            outline = _places(actor) + _directions(actor) * np.array(
                [*nose, -front - side, side - front]
            )
            canvas.polygon(outline, _EGO if index == EGO else _VEHICLE, _INK)
    canvas.caption(
        f"{label or stage.town_name}   {episode.steps * STEP_S:.0f} s   "
        f"{episode.passed_m} of {episode.length_m} m   {actors[EGO].speed_mps * 3.6:.0f} km/h",
        14,
    )
    return canvas.image()


class Recorder:
    """Films the start of a drive, at about four times its real speed."""

    def __init__(self, label: str, duration_s: float) -> None:
        self._label, self._duration_s = label, duration_s
        self._frames: list[Image.Image] = []
        # One palette for all frames keeps colours steady and the file small.
        colours = [_GROUND, _MARKS, _INK, _EGO, _VEHICLE, _WALKER, _ROUTE]
        colours += [*_SURFACES.values(), *_LIGHTS.values(), *_SIGNS.values()]
        rgb = np.array([ImageColor.getrgb(colour) for colour in colours])
        blends = [(a + b) // 2 for a, b in itertools.combinations_with_replacement(rgb, 2)]
        self._palette = Image.new("P", (1, 1))
        self._palette.putpalette(np.ravel(blends).tolist())

    def __call__(self, simulator: Simulator) -> None:
        steps = simulator.episodes["steps"][0]
        if steps % _STEPS_PER_FRAME == 0 and steps * STEP_S < self._duration_s:
            frame = draw_scene(simulator, 0, self._label)
            self._frames.append(frame.quantize(palette=self._palette, dither=Image.Dither.NONE))

    def save(self, path: Path) -> None:
        first, *rest = self._frames
        with atomic_write(path) as file:
            first.save(file, "GIF", save_all=True, append_images=rest, duration=_FRAME_MS, loop=0)
