"""Frames, boxes and searches, on records that have `x`, `y`, `cos` and `sin`."""

import math

import numpy as np

from paddock.driving.maps.town import CELL_M, OVERPASS_CLEARANCE_M, Town, bucket_of
from paddock.driving.task.kernels import Record, routine, view
from paddock.driving.task.state import EGO, SIGHT_M, Kind

_STEEPEST = 0.1

routine(bucket_of)


@routine
def clip(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


@routine
def in_frame(pose: Record, x: float, y: float) -> tuple[float, float]:
    """How far ahead of `pose`, and how far to its right."""
    dx, dy = x - pose.x, y - pose.y
    return dx * pose.cos + dy * pose.sin, dy * pose.cos - dx * pose.sin


@routine
def relative_heading(pose: Record, other: Record) -> tuple[float, float]:
    """The cosine and sine of the turn from `pose` to `other`."""
    return pose.cos * other.cos + pose.sin * other.sin, pose.cos * other.sin - pose.sin * other.cos


@routine
def is_within(one: Record, other: Record, distance_m: float) -> bool:
    """Near each other, and not on different levels."""
    near = (one.x - other.x) ** 2 + (one.y - other.y) ** 2 < distance_m**2
    return near & (abs(one.z - other.z) < OVERPASS_CLEARANCE_M + _STEEPEST * distance_m)


@routine
def look_around(actors: np.ndarray, near: np.ndarray, in_sight: np.ndarray) -> int:
    """Copy the actors in sight, the ego first, and note their slots. Returns how many."""
    count = 0
    for other in range(len(actors)):  # Written without a branch, which could not be predicted.
        near[count] = other
        count += (actors[other].kind != Kind.ABSENT) & is_within(
            actors[EGO], actors[other], SIGHT_M
        )
    for place in range(count):
        in_sight[place] = actors[near[place]]
    return count


@routine
def reach_m(actor: Record, cos: float, sin: float) -> float:
    """How far a box extends along an axis at this angle to its heading."""
    return actor.half_length_m * abs(cos) + actor.half_width_m * abs(sin)


@routine
def footprints_overlap(pose: Record, size: Record, other: Record, dx: float, dy: float) -> bool:
    """By separating axes, for a box of this pose and size with `other` at (dx, dy) from it."""
    cos, sin = relative_heading(pose, other)
    return (
        abs(dx * pose.cos + dy * pose.sin) < size.half_length_m + reach_m(other, cos, sin)
        and abs(dy * pose.cos - dx * pose.sin) < size.half_width_m + reach_m(other, sin, cos)
        and abs(dx * other.cos + dy * other.sin) < other.half_length_m + reach_m(size, cos, sin)
        and abs(dy * other.cos - dx * other.sin) < other.half_width_m + reach_m(size, sin, cos)
        and abs(pose.z - other.z) < OVERPASS_CLEARANCE_M
    )


@routine
def boxes_overlap(one: Record, other: Record, after_s: float) -> bool:
    """Once both have kept their speed and heading for `after_s`."""
    dx = other.x - one.x + after_s * (other.speed_mps * other.cos - one.speed_mps * one.cos)
    dy = other.y - one.y + after_s * (other.speed_mps * other.sin - one.speed_mps * one.sin)
    return footprints_overlap(one, one, other, dx, dy)


@routine
def bucket_range(starts: np.ndarray, column: int, row: int) -> tuple[int, int]:
    bucket = bucket_of(column, row, len(starts) - 1)
    return starts[bucket], starts[bucket + 1]


@routine
def nearest_point(
    town: Town, x: float, y: float, z: float, worst_surface: int
) -> tuple[int, float]:
    """The nearest point on this surface or a better one, and how far outside its lane (x, y) is.

    Looks one cell around. Gives (-1, inf) if nothing is there.
    """
    best, best_m = -1, math.inf
    column, row = math.floor(x / CELL_M), math.floor(y / CELL_M)
    for cell in range(9):
        first, end = bucket_range(town.bucket_starts, column + cell // 3 - 1, row + cell % 3 - 1)
        for index in town.bucket_points[first:end]:
            point = town.points[index]
            if point.surface <= worst_surface and abs(point.z - z) < OVERPASS_CLEARANCE_M:
                ahead_m, right_m = in_frame(point, x, y)
                outside_m = abs(right_m) - point.half_width_m + 2 * max(abs(ahead_m) - 0.6, 0.0)
                if outside_m < best_m:
                    best, best_m = index, outside_m
    return (best, best_m) if best_m < 2 * CELL_M else (-1, math.inf)


@view
def branches(town: Town, lane: Record) -> np.ndarray:
    """The conflicts with lanes that start where this one does."""
    return town.conflicts[lane.first_conflict : lane.first_conflict + lane.branch_count]


@view
def crossings(town: Town, lane: Record) -> np.ndarray:
    """The conflicts with lanes that cross or join this one."""
    first = lane.first_conflict
    return town.conflicts[first + lane.branch_count : first + lane.conflict_count]


@routine
def along_lane_m(town: Town, index: int) -> float:
    lane = town.lanes[town.points[index].lane]
    return (index - lane.first_point) * lane.spacing_m


@routine
def project(
    waypoints: np.ndarray, guess_m: float, first: int, last: int, x: float, y: float
) -> int:
    """From a guess, slide along the route to the waypoint that is abreast of (x, y)."""
    index = int(clip(guess_m, first, last))
    for _ in range(3):
        ahead_m = in_frame(waypoints[index], x, y)[0]
        if abs(ahead_m) < 2:
            break
        index = int(clip(index + ahead_m + 0.5, first, last))
    return index
