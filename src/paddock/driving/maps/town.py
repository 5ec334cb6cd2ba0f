"""A town as a few flat arrays, which kernels read and processes share through the page cache.

Coordinates are CARLA's: metres, with y pointing south on a map. Headings therefore grow
clockwise, and a positive lateral offset is to the right.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

CELL_M, STREET_CELL_M, SPAN_CELL_M = 4.0, 24.0, 16.0
MAX_SPAN_M = 13.0
MIN_HALF_WIDTH_M = 1.2
"""Of a lane that a car fits in. Lanes that open or close are narrower."""
KERB_OFFSET_M = 1.5
"""How far beyond the edge of the outermost driving lane people walk."""
OVERPASS_CLEARANCE_M = 2.5
"""Things that differ in height by more than this are on different roads."""


class Surface(IntEnum):
    """In order of how welcome a car is."""

    DRIVING = 0
    PARKING = 1
    SHOULDER = 2
    SIDEWALK = 3


class Signal(IntEnum):
    NONE = 0
    LIGHT = 1
    STOP = 2
    YIELD = 3


class Mark(IntEnum):
    NONE = 0
    BROKEN = 1
    SOLID = 2


class Command(IntEnum):
    """CARLA's `RoadOption`."""

    LEFT = 1
    RIGHT = 2
    STRAIGHT = 3
    FOLLOW = 4
    CHANGE_LEFT = 5
    CHANGE_RIGHT = 6


def record(**fields: object) -> np.dtype:
    """A structured type whose fields are attributes, both in NumPy and in kernels."""
    return np.dtype((np.record, np.dtype(list(fields.items()), align=True)))


# A lane runs in its direction of travel from one fork, merge, junction edge or signal to the next.
LANE = record(
    first_point="i4",
    last_point="i4",
    length_m="f4",
    spacing_m="f4",
    first_successor="i4",
    successor_count="i4",
    first_conflict="i4",
    conflict_count="i4",
    branch_count="i4",  # The first of its conflicts, with lanes that start where it does.
    junction="i4",  # -1 outside junctions
    command="i1",
    signal="i1",  # Its stop line is where the lane starts.
    phase="i1",  # A light is green in this one of its group's `phases`.
    phases="i1",
    light_group="i4",
)

POINT = record(
    x="f4",
    y="f4",
    z="f4",
    cos="f4",
    sin="f4",
    half_width_m="f4",
    speed_limit_mps="f4",
    pace_mps="f4",  # The most that keeps to the limits and curves in the rest of the lane.
    lane="i4",
    surface="i1",
    change_left="?",  # The road marks allow a lane change.
    change_right="?",
    kerb="i1",  # The side with room to walk: 1 right, -1 left, 0 neither.
    mark_left="i1",
    mark_right="i1",
)

# What else the file says of a point. Only planning reads it.
ORIGIN = record(
    section="i4",  # Shared by the points of one lane in one <laneSection>.
    section_m="f4",  # That section's length, along its road's reference line.
    is_bike_lane="?",
)

CHORD = record(start=("f4", (3,)), end=("f4", (3,)), section="i4")

# A lane that leads into a junction, and the point where background traffic appears on it, or -1.
APPROACH = record(lane="i4", source="i4")

# A piece of a lane that is straight and even enough to be drawn as one quadrilateral.
SPAN = record(first_point="i4", last_point="i4", has_speed_sign="?")

# Cars on two junction lanes can touch until the one on `lane` has travelled `clear_m` along it.
CONFLICT = record(lane="i4", clear_m="f4")


class Town(NamedTuple):
    lanes: np.ndarray
    points: np.ndarray
    successors: np.ndarray
    conflicts: np.ndarray
    bucket_starts: np.ndarray
    """With `bucket_points`, a spatial hash. Its size follows the roads' length, not their area."""
    bucket_points: np.ndarray
    street_starts: np.ndarray
    """With `street_points`, a coarser hash of the driving points outside junctions."""
    street_points: np.ndarray
    span_starts: np.ndarray
    """With `spans`, a hash of those by their first point."""
    spans: np.ndarray
    neighbours: np.ndarray
    """By point, those abreast in the next lanes to its left and right, of any kind, or -1."""
    origins: np.ndarray
    chords: np.ndarray
    """Of the driving lanes."""
    approach_starts: np.ndarray
    """By junction, where its `approaches` begin."""
    approaches: np.ndarray

    def successors_of(self, lane: int) -> np.ndarray:
        first = self.lanes[lane]["first_successor"]
        return self.successors[first : first + self.lanes[lane]["successor_count"]]

    def points_of(self, lane: int) -> np.ndarray:
        return self.points[self.lanes[lane]["first_point"] : self.lanes[lane]["last_point"] + 1]


def bucket_of(column: np.ndarray | int, row: np.ndarray | int, buckets: int) -> np.ndarray | int:
    """Where a grid cell's points are kept. `buckets` is a power of two."""
    return ((column * 2654435761 + row * 40503 * 65599) >> 8) & (buckets - 1)


def positions(points: np.ndarray) -> np.ndarray:
    """Records with x, y and z as an (n, 3) array."""
    return np.stack([points["x"], points["y"], points["z"]], axis=-1, dtype=np.float64)
