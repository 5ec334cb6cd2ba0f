"""CaRL's bird's-eye view: ten channels of bytes, with the ego heading up.

It is drawn from a town, a route and plain lists of actors and lights, so any simulator can feed it.
"""

import math
from typing import NamedTuple

import numpy as np

from paddock.driving.maps.town import MAX_SPAN_M, SPAN_CELL_M, Mark, Surface, Town
from paddock.driving.task.geometry import bucket_range, clip, in_frame, is_within, relative_heading
from paddock.driving.task.kernels import Record, routine
from paddock.driving.task.raster import Place, draw_line, fill_quad
from paddock.driving.task.state import EGO, Kind, Lamp, Light

CHANNELS = (
    "road",
    "route",
    "lane_marks",
    "vehicles",
    "walkers",
    "lights",
    "stop_signs",
    "speed_signs",
    "static_objects",
    "shoulder",
)
_ROAD, _ROUTE, _MARKS, _VEHICLES, _WALKERS, _LIGHTS, _STOPS, _LIMITS, _STATIC, _SHOULDER = range(10)
_FULL = 255
_BROKEN_MARK, _GREEN, _YELLOW = 127, 80, 170
_YELLOW_WARNING_S = 3.0
_ROUTE_M, _ROUTE_HALF_WIDTH_M = 150, 1.5
_LEAST_HALF_SIZE_M, _BAR_M = 0.8, 1.5
_TRAVEL_LINE_S = 1.0
# Each lamp's value, and its place as shares of the half length and half width.
_LAMPS = (
    (Lamp.BRAKE.value, 111, -0.8, 0.0),
    (Lamp.LEFT.value, 44, 0.8, -0.6),
    (Lamp.RIGHT.value, 77, 0.8, 0.6),
    (Lamp.EMERGENCY.value, 22, 0.0, 0.0),
)
_CARLS_LAMPS_M = ((-1.5, 0.0), (0.5, -0.5), (0.5, 0.5), (0.0, 0.0))
# CaRL shows a light while its stop line is from this far behind to the end of the route shown.
_LIGHTS_BEHIND_M, _WIDEST_APPROACH_M = 20, 14.0
_LAMP_HALF_SIZE_M = 0.5
# How far from its first point a span can reach, with its width.
_SPAN_REACH_M = MAX_SPAN_M + 3


class Frame(NamedTuple):
    px_per_m: float
    behind_px: float
    """From the ego's centre to the bottom edge."""
    like_carl: bool = False


class _Camera(NamedTuple):
    x: float
    y: float
    cos: float
    sin: float
    px_per_m: float
    column: float
    row: float
    size_px: int


@routine
def sight_range_m(frame: Frame, size_px: int) -> float:
    """Nothing that is farther from the ego shows in the view."""
    corner_px = math.hypot(size_px / 2, max(frame.behind_px, size_px - frame.behind_px))
    return corner_px / frame.px_per_m + _SPAN_REACH_M


@routine
def draw_birds_eye(
    town: Town,
    route: np.ndarray,
    passed_m: int,
    actors: np.ndarray,
    lights: np.ndarray,
    stop_sign_lane: int,
    frame: Frame,
    view: np.ndarray,
) -> None:
    """Draw on `view`, which is blank and square. The ego is the first actor, and is not drawn.

    `stop_sign_lane` starts at the sign at which the ego has yet to stop, or is -1.
    """
    ego, size_px = actors[EGO], view.shape[1]
    centre = size_px / 2, size_px - frame.behind_px
    camera = _Camera(ego.x, ego.y, ego.cos, ego.sin, frame.px_per_m, *centre, size_px)
    range_m = sight_range_m(frame, size_px)
    _draw_roads(town, camera, range_m, view)
    _draw_route(town, camera, route[passed_m : passed_m + _ROUTE_M], view[_ROUTE])
    nearby = route[max(passed_m - _LIGHTS_BEHIND_M, 0) : passed_m + _ROUTE_M]
    for light in lights:
        start = town.points[town.lanes[light.lane].first_point]
        if is_within(ego, start, range_m) and (not frame.like_carl or _is_met(nearby, start)):
            _draw_bar(camera, start, view[_LIGHTS], _light_value(light))
    if stop_sign_lane >= 0:
        _draw_bar(camera, town.points[town.lanes[stop_sign_lane].first_point], view[_STOPS], _FULL)
    for actor in actors[EGO + 1 :]:
        if actor.kind != Kind.ABSENT and is_within(ego, actor, range_m):
            _draw_actor(camera, actor, view, frame.like_carl)


@routine
def _is_met(route: np.ndarray, stop_line: Record) -> bool:
    """Whether the route crosses it, or that of a lane beside it, in its direction."""
    for waypoint in route:
        ahead_m, right_m = in_frame(stop_line, waypoint.x, waypoint.y)
        is_level = -2 < ahead_m <= 0 and abs(right_m) < _WIDEST_APPROACH_M
        if is_level and relative_heading(stop_line, waypoint)[0] > 0.9:
            return True
    return False


@routine
def _pixel(camera: _Camera, x: float, y: float) -> Place:
    ahead_m, right_m = in_frame(camera, x, y)
    return camera.column + right_m * camera.px_per_m, camera.row - ahead_m * camera.px_per_m


@routine
def _beside(camera: _Camera, pose: Record, ahead_m: float, right_m: float) -> Place:
    x = pose.x + ahead_m * pose.cos - right_m * pose.sin
    return _pixel(camera, x, pose.y + ahead_m * pose.sin + right_m * pose.cos)


@routine
def _may_show(camera: _Camera, x: float, y: float, reach_m: float) -> bool:
    column, row = _pixel(camera, x, y)
    half_px = camera.size_px / 2
    return max(abs(column - half_px), abs(row - half_px)) < half_px + reach_m * camera.px_per_m


@routine
def _draw_roads(town: Town, camera: _Camera, range_m: float, view: np.ndarray) -> None:
    cells = math.ceil(range_m / SPAN_CELL_M)
    own_column, own_row = math.floor(camera.x / SPAN_CELL_M), math.floor(camera.y / SPAN_CELL_M)
    for column in range(own_column - cells, own_column + cells + 1):
        for row in range(own_row - cells, own_row + cells + 1):
            first, end = bucket_range(town.span_starts, column, row)
            for span in town.spans[first:end]:
                start = town.points[span.first_point]
                is_here = (  # Far cells share the bucket.
                    math.floor(start.x / SPAN_CELL_M) == column
                    and math.floor(start.y / SPAN_CELL_M) == row
                )
                if is_here and _may_show(camera, start.x, start.y, _SPAN_REACH_M):
                    _draw_span(town, camera, span, view)


@routine
def _draw_span(town: Town, camera: _Camera, span: Record, view: np.ndarray) -> None:
    start, end = town.points[span.first_point], town.points[span.last_point]
    if start.surface == Surface.SIDEWALK:
        return
    # Neighbouring lanes are cut at different places, so their edges need to overlap a little.
    start_m, end_m = start.half_width_m + 0.1, end.half_width_m + 0.1
    fill_quad(
        view[_SHOULDER if start.surface == Surface.SHOULDER else _ROAD],
        _beside(camera, start, -0.05, -start_m),
        _beside(camera, end, 0.05, -end_m),
        _beside(camera, end, 0.05, end_m),
        _beside(camera, start, -0.05, start_m),
        _FULL,
    )
    if start.surface == Surface.DRIVING and town.lanes[start.lane].junction < 0:
        for side, mark in ((-1, start.mark_left), (1, start.mark_right)):
            if mark != Mark.NONE:
                draw_line(
                    view[_MARKS],
                    _beside(camera, start, 0.0, side * start.half_width_m),
                    _beside(camera, end, 0.0, side * end.half_width_m),
                    _FULL if mark == Mark.SOLID else _BROKEN_MARK,
                )
    if span.has_speed_sign:
        _draw_bar(camera, start, view[_LIMITS], _speed_value(start.speed_limit_mps))


@routine
def _draw_route(town: Town, camera: _Camera, route: np.ndarray, image: np.ndarray) -> None:
    """Only inside junctions, so that it shows which way to turn and not which lane to take."""
    for index in range(len(route) - 1):
        start, end = route[index], route[index + 1]
        if town.lanes[town.points[start.point].lane].junction >= 0:
            fill_quad(
                image,
                _beside(camera, start, 0.0, -_ROUTE_HALF_WIDTH_M),
                _beside(camera, end, 0.0, -_ROUTE_HALF_WIDTH_M),
                _beside(camera, end, 0.0, _ROUTE_HALF_WIDTH_M),
                _beside(camera, start, 0.0, _ROUTE_HALF_WIDTH_M),
                _FULL,
            )


@routine
def _draw_box(
    camera: _Camera,
    pose: Record,
    centre_m: tuple[float, float],
    half_size_m: tuple[float, float],
    image: np.ndarray,
    value: int,
) -> None:
    """Both pairs are ahead and to the right, in the frame of `pose`."""
    least_m = 0.71 / camera.px_per_m  # Any smaller, and it could fall between pixels.
    length_m, width_m = max(half_size_m[0], least_m), max(half_size_m[1], least_m)
    ahead_m, right_m = centre_m
    fill_quad(
        image,
        _beside(camera, pose, ahead_m - length_m, right_m - width_m),
        _beside(camera, pose, ahead_m + length_m, right_m - width_m),
        _beside(camera, pose, ahead_m + length_m, right_m + width_m),
        _beside(camera, pose, ahead_m - length_m, right_m + width_m),
        value,
    )


@routine
def _draw_bar(camera: _Camera, point: Record, image: np.ndarray, value: int) -> None:
    """Across a lane."""
    _draw_box(camera, point, (0.0, 0.0), (_BAR_M / 2, 1.0 * point.half_width_m), image, value)


@routine
def _speed_value(speed_mps: float) -> int:
    return int(min(127 + 128 * (speed_mps + 2.67) / 36, _FULL))


@routine
def _light_value(light: Record) -> int:
    if light.state == Light.YELLOW:
        gone = clip(1 - light.yellow_left_s / _YELLOW_WARNING_S, 0.0, 1.0)
        return int(_YELLOW + (_FULL - _YELLOW) * gone)
    return _GREEN if light.state == Light.GREEN else _FULL


@routine
def _draw_actor(camera: _Camera, actor: Record, view: np.ndarray, like_carl: bool) -> None:
    is_walker, is_static = actor.kind == Kind.WALKER, actor.kind == Kind.STATIC
    image = view[_WALKERS if is_walker else _STATIC if is_static else _VEHICLES]
    value, scale = _speed_value(actor.speed_mps), 2 if is_walker else 1
    length_m = max(scale * actor.half_length_m, _LEAST_HALF_SIZE_M)
    width_m = max(scale * actor.half_width_m, _LEAST_HALF_SIZE_M)
    if like_carl and is_static:
        _draw_box(camera, actor, (0.0, 0.0), (length_m, width_m), image, _FULL)
        return
    _draw_box(camera, actor, (0.0, 0.0), (length_m, width_m), image, value)
    from_m, travel_m = 0.0, actor.speed_mps * _TRAVEL_LINE_S
    if like_carl:  # From the bumper, and at least a pixel long.
        from_m, travel_m = length_m, max(travel_m, 1 / camera.px_per_m)
    tip = _beside(camera, actor, from_m + travel_m, 0.0)
    draw_line(image, _beside(camera, actor, from_m, 0.0), tip, value)
    for index, (lamp, lamp_value, ahead, right) in enumerate(_LAMPS):
        if actor.lamps & lamp:
            centre_m = _CARLS_LAMPS_M[index] if like_carl else (ahead * length_m, right * width_m)
            size_m = _LAMP_HALF_SIZE_M, _LAMP_HALF_SIZE_M
            _draw_box(camera, actor, centre_m, size_m, image, lamp_value)
