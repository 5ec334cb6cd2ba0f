"""Pictures and films of a drive."""

import itertools
from pathlib import Path

import numpy as np
from PIL import Image, ImageColor

from paddock.driving.maps.town import Signal
from paddock.driving.pictures.canvas import (
    GROUND,
    INK,
    MARKS,
    SIGNS,
    SURFACES,
    Canvas,
    directions,
    places,
)
from paddock.driving.task.simulator import Simulator
from paddock.driving.task.state import EGO, STEP_S, Kind, Light
from paddock.files import save_gif

_LIGHTS = {Light.GREEN: "#2ecc71", Light.YELLOW: "#f4c20d", Light.RED: SIGNS[Signal.LIGHT]}
_EGO, _VEHICLE, _WALKER, _ROUTE = "#ff8c1a", "#8fc1ff", "#ff2e88", "#b98a55"
_BODIES = {Kind.VEHICLE: _VEHICLE, Kind.STATIC: INK}
_FRAME_PX, _FRAME_VIEW_M = 480, 100.0
_STEPS_PER_FRAME, _FRAME_MS = 3, 70


def draw_scene(simulator: Simulator, world: int = 0, label: str = "") -> Image.Image:
    """One world, around its ego."""
    stage = simulator.stages[world]
    town, episode, actors = stage.town, simulator.episodes[world], simulator.actors[world]
    canvas = Canvas(places(actors)[EGO], (_FRAME_PX, _FRAME_PX), _FRAME_PX / _FRAME_VIEW_M)
    lanes = canvas.roads(town)
    ahead = stage.course.waypoints_of(episode.route)[max(episode.passed_m - 1, 0) :][:100]
    canvas.line(places(ahead), _ROUTE, 0.9)
    for lane in lanes[simulator.rules.signals & (town.lanes["signal"][lanes] != Signal.NONE)]:
        signal = town.lanes["signal"][lane]
        light = simulator.light_of(world, lane)
        canvas.stop_line(town, lane, _LIGHTS[light] if signal == Signal.LIGHT else SIGNS[signal])
    for index, actor in reversed(list(enumerate(actors))):
        if actor.kind == Kind.WALKER:
            canvas.dot(complex(actor.x, actor.y), _WALKER, 3)
        elif actor.kind != Kind.ABSENT:
            front, side = actor.half_length_m, 1j * actor.half_width_m
            nose = [front - 0.5 + side, front + side / 2, front - side / 2, front - 0.5 - side]
            outline = places(actor) + directions(actor) * np.array(
                [*nose, -front - side, side - front]
            )
            canvas.polygon(outline, _EGO if index == EGO else _BODIES[actor.kind], INK)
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
        colours = [GROUND, MARKS, INK, _EGO, _VEHICLE, _WALKER, _ROUTE]
        colours += [*SURFACES.values(), *_LIGHTS.values(), *SIGNS.values()]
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
        if self._frames:  # The route may crash the simulator at its very start.
            save_gif(self._frames, _FRAME_MS, path)
