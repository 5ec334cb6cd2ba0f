"""A world's own random stream. Its whole state is one integer, which is saved with the world."""

import math

import numpy as np

from paddock.driving.maps.town import STREET_CELL_M, Town
from paddock.driving.task.geometry import bucket_range, is_within
from paddock.driving.task.kernels import Record, routine

# SplitMix64 (Steele, Lea and Flood 2014).
_INCREMENT = np.uint64(0x9E3779B97F4A7C15)
_MIXERS = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)


@routine
def uniform(world: Record, low: float, high: float) -> float:
    world.random_state += _INCREMENT
    bits = world.random_state
    bits = (bits ^ (bits >> np.uint64(30))) * _MIXERS[0]
    bits = (bits ^ (bits >> np.uint64(27))) * _MIXERS[1]
    bits ^= bits >> np.uint64(31)
    return low + (high - low) * (bits >> np.uint64(11)) / 2.0**53


@routine
def choice(world: Record, count: int) -> int:
    return int(uniform(world, 0.0, float(count)))


@routine
def street_point(
    town: Town, world: Record, ego: Record, nearest_m: float, farthest_m: float
) -> int:
    """One try at a random driving point outside junctions, at such a distance. -1 if it missed."""
    column = math.floor((ego.x + uniform(world, -farthest_m, farthest_m)) / STREET_CELL_M)
    row = math.floor((ego.y + uniform(world, -farthest_m, farthest_m)) / STREET_CELL_M)
    first, end = bucket_range(town.street_starts, column, row)
    if first == end:
        return -1
    index = town.street_points[first + choice(world, end - first)]
    point = town.points[index]
    return (
        index if is_within(ego, point, farthest_m) and not is_within(ego, point, nearest_m) else -1
    )
