"""Who is on, or has claimed, each lane: a list per lane, rebuilt for each world at each step.

It lets a driver find its leader and its right of way without looking at every other actor.
"""

import math
from enum import IntEnum
from typing import NamedTuple, Self

import numpy as np

from paddock.driving.maps.town import Town, record
from paddock.driving.sim.state import MAX_CROSSED_LANES, PATH_LANES, Worlds
from paddock.driving.task.geometry import branches, crossings
from paddock.driving.task.kernels import Record, routine


class Role(IntEnum):
    BODY = 0
    CLAIM = 1
    """It has the right to enter this lane, and is about to."""
    REQUEST = 2
    """It wants that right. Conflicting requests of a lower `rank` wait for it."""


_ENTRY = record(
    next="i4",
    lane="i4",
    actor="i4",
    role="i1",
    held="?",
    along_m="f8",
    half_length_m="f8",
    speed_mps="f8",
    rank="f8",
)


class Occupancy(NamedTuple):
    first_entries: np.ndarray
    """By lane. Entry 0 is never used, so 0 ends a list."""
    entries: np.ndarray
    used: np.ndarray

    @classmethod
    def empty(cls, town: Town, state: Worlds) -> Self:
        # A driver enters its body, and for each lane ahead an old and a new claim or request.
        drivers, walkers = 1 + state.drivers.shape[1], 1 + state.walkers.shape[1]
        most = 1 + drivers * 2 * PATH_LANES + walkers * MAX_CROSSED_LANES + state.scripted.shape[1]
        return cls(
            np.zeros(len(town.lanes), np.int32), np.zeros(most, _ENTRY), np.zeros(1, np.int64)
        )


@routine
def clear(occupancy: Occupancy) -> None:
    for entry in occupancy.entries[1 : occupancy.used[0] + 1]:
        occupancy.first_entries[entry.lane] = 0
    occupancy.used[0] = 0


@routine
def enter(occupancy: Occupancy, lane: int, actor: int, role: Role) -> Record:
    occupancy.used[0] += 1
    entry = occupancy.entries[occupancy.used[0]]
    entry.next, entry.lane, entry.actor = occupancy.first_entries[lane], lane, actor
    entry.role = role.value
    occupancy.first_entries[lane] = occupancy.used[0]
    return entry


@routine
def enter_body(
    occupancy: Occupancy, lane: int, index: int, actor: Record, along_m: float, held: bool
) -> Record:
    entry = enter(occupancy, lane, index, Role.BODY)
    entry.along_m, entry.half_length_m = along_m, actor.half_length_m
    entry.speed_mps, entry.held = actor.speed_mps, held
    return entry


@routine
def first_body(occupancy: Occupancy, lane: int, actor: int, from_m: float, to_m: float) -> int:
    """The entry of the nearest other body on this stretch of a lane, or 0."""
    found, index = 0, occupancy.first_entries[lane]
    while index:
        entry = occupancy.entries[index]
        if entry.role == Role.BODY and from_m < entry.along_m < to_m and entry.actor != actor:
            found, to_m = index, entry.along_m
        index = entry.next
    return found


@routine
def count_bodies(occupancy: Occupancy, lane: int) -> int:
    count, index = 0, occupancy.first_entries[lane]
    while index:
        count += occupancy.entries[index].role == Role.BODY
        index = occupancy.entries[index].next
    return count


@routine
def find_leader(
    town: Town, occupancy: Occupancy, actor: int, driver: Record, range_m: float
) -> tuple[float, float, bool]:
    """The next body on a driver's path: the distance to its tail, its speed, and `held`."""
    from_m = driver.along_m
    for step in range(PATH_LANES):
        lane_index = driver.path[step]
        if lane_index < 0 or -from_m > range_m:
            break
        lane = town.lanes[lane_index]
        found = first_body(occupancy, lane_index, actor, from_m, math.inf)
        # A car that took another branch is in the way until the branches have parted.
        for branch in branches(town, lane):
            to_m = min(occupancy.entries[found].along_m if found else math.inf, branch.clear_m + 3)
            found = first_body(occupancy, branch.lane, actor, from_m, to_m) or found
        if found:
            leader = occupancy.entries[found]
            return leader.along_m - leader.half_length_m - from_m, leader.speed_mps, leader.held
        from_m -= lane.length_m
    return math.inf, 0.0, False


@routine
def is_contested(
    town: Town, occupancy: Occupancy, lane_index: int, actor: int, rank: float
) -> bool:
    """Whether someone else is on, has claimed or has a better request for a conflicting lane."""
    for conflict in crossings(town, town.lanes[lane_index]):
        index = occupancy.first_entries[conflict.lane]
        while index:
            entry = occupancy.entries[index]
            if entry.role == Role.BODY:
                in_the_way = entry.along_m - entry.half_length_m < conflict.clear_m
            else:
                in_the_way = entry.role == Role.CLAIM or entry.rank > rank
            if in_the_way and entry.actor != actor:
                return True
            index = entry.next
    return False
