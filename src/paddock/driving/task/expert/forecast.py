"""Where another road user will be: at its present speed, along its lane or else straight on."""

import math

import numpy as np

from paddock.driving.maps.town import CELL_M, OVERPASS_CLEARANCE_M, Command, Surface, Town
from paddock.driving.task.geometry import bucket_range, in_frame, relative_heading
from paddock.driving.task.kernels import Record, routine
from paddock.driving.task.state import Kind, Lamp

FORECAST_STEPS, FORECAST_STEP_S = 28, 0.25
# One who is farther off a lane's line or heading than this is not following it.
_IN_LANE_M, _ALONG_SIN, _ALONG_SIN_IN_JUNCTION = 1.7, 0.05, 0.25
# One who leaves its lane will have joined the next within this distance to the side.
_LANE_CHANGE_M = 3.5


@routine
def _indicated(actor: Record) -> int:
    lamps = actor.lamps & (Lamp.LEFT.value | Lamp.RIGHT.value)
    if lamps == Lamp.LEFT.value:
        return Command.LEFT.value
    return Command.RIGHT.value if lamps == Lamp.RIGHT.value else Command.STRAIGHT.value


@routine
def _point_under(town: Town, actor: Record) -> int:
    """Of the driving lane that fits its place, heading and indicator best, or -1."""
    best, least = -1, math.inf
    column, row = math.floor(actor.x / CELL_M), math.floor(actor.y / CELL_M)
    for cell in range(9):
        first, end = bucket_range(town.bucket_starts, column + cell // 3 - 1, row + cell % 3 - 1)
        for index in town.bucket_points[first:end]:
            point = town.points[index]
            (ahead_m, right_m), (cos, sin) = (
                in_frame(point, actor.x, actor.y),
                relative_heading(point, actor),
            )
            is_near = (
                abs(ahead_m) < 0.7
                and abs(right_m) < _IN_LANE_M
                and abs(point.z - actor.z) < OVERPASS_CLEARANCE_M
            )
            if is_near and cos > 0.8 and point.surface == Surface.DRIVING:
                lane = town.lanes[point.lane]
                is_unlikely = lane.junction >= 0 and lane.command != _indicated(actor)
                misfit = abs(right_m) + 3 * abs(sin) + 0.1 * abs(ahead_m) + 0.2 * is_unlikely
                if misfit < least:
                    best, least = index, misfit
    return best


@routine
def _next_lane(town: Town, lane: Record, command: int) -> int:
    best, most = -1, -math.inf
    for index in town.successors[
        lane.first_successor : lane.first_successor + lane.successor_count
    ]:
        after = town.lanes[index]
        fit = relative_heading(town.points[after.first_point], town.points[after.last_point])[0]
        fit += 2 * (after.command == command)
        if fit > most:
            best, most = index, fit
    return best


@routine
def forecast(town: Town, actor: Record, speed_mps: float, poses: np.ndarray) -> None:
    """Fill `poses`, which are `FORECAST_STEP_S` apart and begin one step from now."""
    index = _point_under(town, actor) if actor.kind == Kind.VEHICLE and speed_mps > 0 else -1
    along_m = right_m = sin = 0.0
    lane_index = -1
    if index >= 0:
        lane_index = town.points[index].lane
        lane = town.lanes[lane_index]
        along_m, right_m = in_frame(town.points[index], actor.x, actor.y)
        along_m += (index - lane.first_point) * lane.spacing_m
        sin = relative_heading(town.points[index], actor)[1]
        if abs(sin) < (_ALONG_SIN_IN_JUNCTION if lane.junction >= 0 else _ALONG_SIN):
            sin = 0.0
    # One who heads for the middle of a lane stays there.
    end_m = 0.0 if sin * right_m < 0 else math.copysign(_LANE_CHANGE_M, sin)
    x, y, z, way_cos, way_sin, step_m = (
        actor.x,
        actor.y,
        actor.z,
        actor.cos,
        actor.sin,
        speed_mps * FORECAST_STEP_S,
    )
    for pose in poses:
        along_m += step_m
        while lane_index >= 0 and along_m > town.lanes[lane_index].length_m:
            along_m -= town.lanes[lane_index].length_m
            lane_index = _next_lane(town, town.lanes[lane_index], _indicated(actor))
        if lane_index >= 0:
            lane = town.lanes[lane_index]
            point = town.points[lane.first_point + int(max(along_m, 0.0) / lane.spacing_m + 0.5)]
            right_m = min(right_m + step_m * sin, end_m) if sin > 0 else right_m
            right_m = max(right_m + step_m * sin, end_m) if sin < 0 else right_m
            x, y, z = point.x - right_m * point.sin, point.y + right_m * point.cos, float(point.z)
            way_cos, way_sin = float(point.cos), float(point.sin)
        else:
            x, y = x + step_m * way_cos, y + step_m * way_sin
        pose.x, pose.y, pose.z, pose.cos, pose.sin = x, y, z, way_cos, way_sin
