"""The kernels that draw one camera's view of a world, and turn its samples into pixels."""

import math
from typing import NamedTuple

import numpy as np

from paddock.driving.cameras.bodies import BODIES, BODY_STARTS, PAINTS
from paddock.driving.cameras.faces import Finish
from paddock.driving.cameras.raster import Corners, Film, Vector, dot, fill, may_show, normal_of
from paddock.driving.cameras.rig import Label
from paddock.driving.cameras.scenery import RANGE_M
from paddock.driving.cameras.settings import AHEAD_M, HEIGHT_M
from paddock.driving.cameras.weather import Colour, Weather
from paddock.driving.maps.town import Town
from paddock.driving.sim.lights import clock_s, light_state
from paddock.driving.sim.state import Worlds
from paddock.driving.sim.traffic import lamps_of
from paddock.driving.task.geometry import is_within
from paddock.driving.task.kernels import Record, kernel, routine
from paddock.driving.task.state import EGO, Kind, Lamp

_GRASS = (96.0, 132.0, 76.0)
_UNLIT_SHARE = 0.15
# A signal's lamp is a beam, so that those for other streets look dark.
_BEAM_COS = 0.8
_DROPS = 150


class _Frame(NamedTuple):
    """The camera's axes in a shape's own coordinates, and where it sees the shape's origin."""

    ahead: Vector
    right: Vector
    up: Vector
    origin: Vector


class _View(NamedTuple):
    film: Film
    weather: Weather
    frame: _Frame
    """For the town's coordinates."""
    sun: Vector


@kernel
def expose(
    town: Town,
    scenery: np.ndarray,
    state: Worlds,
    world: int,
    weather: Weather,
    yaw_rad: float,
    pitch_rad: float,
    film: Film,
) -> None:
    actors, drivers = state.actors[world], state.drivers[world]
    frame = _frame_of(actors[EGO], yaw_rad, pitch_rad)
    view = _View(film, weather, frame, _turned(frame, weather.sun))
    _draw_backdrop(view, pitch_rad)

    now_s = clock_s(state.worlds[world], state.episodes[world])
    for face in scenery:
        corners = _corners_of(frame, face)
        if corners[0][0] < RANGE_M and may_show(film, corners):
            glows = face.finish == Finish.SIGNAL_LAMP and _is_in_beam(corners)
            glows = glows and light_state(town, state.worlds[world], face.lane, now_s) == face.state
            fill(film, corners, _sample_of(view, face, corners, face.colour, glows))

    for slot in range(EGO + 1, len(actors)):
        actor = actors[slot]
        if actor.kind != Kind.ABSENT and is_within(actors[EGO], actor, RANGE_M):
            lamps = (
                lamps_of(town, actor, drivers[slot - 1]) if slot <= len(drivers) else actor.lamps
            )
            paint = PAINTS[(slot + int(1000 * actor.half_length_m)) % len(PAINTS)]
            _draw_actor(view, actor, paint, lamps & Lamp.BRAKE.value != 0)


@kernel
def develop(samples: np.ndarray, rain: float, moment: int, image: np.ndarray) -> None:
    """Average each block of two by two samples, and add rain that differs with the `moment`."""
    rows, columns, _ = image.shape
    for row in range(rows):
        upper, lower, pixels = samples[2 * row], samples[2 * row + 1], image[row]
        for column in range(columns):
            red_and_blue = green = 0
            for sample in (
                *(upper[2 * column], upper[2 * column + 1]),
                *(lower[2 * column], lower[2 * column + 1]),
            ):
                red_and_blue, green = red_and_blue + (sample & 0xFF00FF), green + (sample & 0xFF00)
            pixels[column, 0], pixels[column, 1] = red_and_blue >> 2 & 0xFF, green >> 10
            pixels[column, 2] = red_and_blue >> 18

    chance = moment
    for _ in range(int(rain * _DROPS * columns / 200)):
        chance = (chance * 1103515245 + 12345) & 0x7FFFFFFF
        top, column = (chance >> 4) % rows, (chance >> 16) % columns
        for row in range(top, min(top + rows // 16, rows)):
            for colour in range(3):
                image[row, column, colour] = (5 * image[row, column, colour] + 220) // 6


@routine
def _frame_of(ego: Record, yaw_rad: float, pitch_rad: float) -> _Frame:
    heading_rad = math.atan2(ego.sin, ego.cos) + yaw_rad
    cos, sin = math.cos(heading_rad), math.sin(heading_rad)
    level, lift = math.cos(pitch_rad), math.sin(pitch_rad)
    axes = (level * cos, level * sin, lift), (-sin, cos, 0.0), (-lift * cos, -lift * sin, level)
    back = -ego.x - AHEAD_M * ego.cos, -ego.y - AHEAD_M * ego.sin, -ego.z - HEIGHT_M
    return _Frame(*axes, (dot(axes[0], back), dot(axes[1], back), dot(axes[2], back)))


@routine
def _turned(frame: _Frame, way: Vector) -> Vector:
    return dot(frame.ahead, way), dot(frame.right, way), dot(frame.up, way)


@routine
def _seen(frame: _Frame, place: Vector) -> Vector:
    ahead_m, right_m, up_m = _turned(frame, place)
    return ahead_m + frame.origin[0], right_m + frame.origin[1], up_m + frame.origin[2]


@routine
def _corners_of(frame: _Frame, face: Record) -> Corners:
    at = face.corners
    return (
        _seen(frame, (at[0, 0], at[0, 1], at[0, 2])),
        _seen(frame, (at[1, 0], at[1, 1], at[1, 2])),
        _seen(frame, (at[2, 0], at[2, 1], at[2, 2])),
        _seen(frame, (at[3, 0], at[3, 1], at[3, 2])),
    )


@routine
def _is_in_beam(corners: Corners) -> bool:
    normal, place = normal_of(corners), corners[0]
    return dot(normal, place) ** 2 > _BEAM_COS**2 * dot(normal, normal) * dot(place, place)


@routine
def _draw_backdrop(view: _View, pitch_rad: float) -> None:
    """The sky, and a level lawn below the camera."""
    film, weather = view.film, view.weather
    rows = film.samples.shape[0]
    for row in range(rows):
        rise = math.sin(pitch_rad) + math.cos(pitch_rad) * ((rows - 1) / 2 - row) / film.focal_px
        if rise < 0:
            lawn = _hazy(weather, _lit(weather, _GRASS, weather.sun[2]), HEIGHT_M / -rise)
            film.samples[row] = _packed(lawn, Label.VEGETATION.value)
        else:
            sky = _mixed(weather.horizon, weather.zenith, min(2.5 * rise, 1.0))
            film.samples[row] = _packed(sky, Label.NONE.value)
        film.nearness[row] = min(rise, 0.0) / HEIGHT_M


@routine
def _draw_actor(view: _View, actor: Record, paint: np.ndarray, brakes: bool) -> None:
    town = view.frame
    frame = _Frame(
        _in_body(town.ahead, actor),
        _in_body(town.right, actor),
        _in_body(town.up, actor),
        _seen(town, (actor.x, actor.y, actor.z)),
    )
    for index in range(BODY_STARTS[actor.kind], BODY_STARTS[actor.kind + 1]):
        face = BODIES[index]
        corners = _corners_of(frame, face)
        if may_show(view.film, corners):
            own, glows = face.colour, brakes and face.finish == Finish.BRAKE_LAMP
            sample = (
                _sample_of(view, face, corners, paint, False)
                if face.finish == Finish.PAINT
                else _sample_of(view, face, corners, own, glows)
            )
            fill(view.film, corners, sample)


@routine
def _in_body(axis: Vector, actor: Record) -> Vector:
    ahead, right = (
        axis[0] * actor.cos + axis[1] * actor.sin,
        axis[1] * actor.cos - axis[0] * actor.sin,
    )
    return ahead * actor.half_length_m, right * actor.half_width_m, axis[2]


@routine
def _sample_of(view: _View, face: Record, corners: Corners, own: np.ndarray, glows: bool) -> int:
    weather, normal = view.weather, normal_of(corners)
    colour = 1.0 * own[0], 1.0 * own[1], 1.0 * own[2]
    distance_m = math.sqrt(dot(corners[0], corners[0]))
    if glows:
        return _packed(_hazy(weather, colour, distance_m / 2), face.label)
    if face.finish >= Finish.BRAKE_LAMP:
        colour = _mixed((0.0, 0.0, 0.0), colour, _UNLIT_SHARE)
    colour = _lit(weather, colour, dot(normal, view.sun) / math.sqrt(dot(normal, normal)))
    if face.finish == Finish.GROUND:  # Water darkens it, and at a flat angle mirrors the sky.
        colour = _mixed(colour, (0.0, 0.0, 0.0), 0.35 * weather.wetness)
        colour = _mixed(colour, weather.horizon, weather.wetness * distance_m / (distance_m + 150))
    return _packed(_hazy(weather, colour, distance_m), face.label)


@routine
def _lit(weather: Weather, colour: Colour, sun_cos: float) -> Colour:
    day, sun, share = weather.daylight, weather.sunlight, max(sun_cos, 0.0)
    return (
        colour[0] * (day[0] + share * sun[0]),
        colour[1] * (day[1] + share * sun[1]),
        colour[2] * (day[2] + share * sun[2]),
    )


@routine
def _hazy(weather: Weather, colour: Colour, distance_m: float) -> Colour:
    return _mixed(colour, weather.horizon, distance_m / (distance_m + weather.visibility_m))


@routine
def _mixed(one: Colour, other: Colour, share: float) -> Colour:
    return (
        one[0] + share * (other[0] - one[0]),
        one[1] + share * (other[1] - one[1]),
        one[2] + share * (other[2] - one[2]),
    )


@routine
def _packed(colour: Colour, label: int) -> int:
    red, green, blue = int(min(colour[0], 255)), int(min(colour[1], 255)), int(min(colour[2], 255))
    return red | green << 8 | blue << 16 | int(label) << 24
