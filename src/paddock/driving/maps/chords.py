"""The straight pieces by which CARLA finds the lane that is nearest to a place.

Lanes overlap in a junction, and a route goes round the block if its waypoint snaps to a wrong one.
Micrometres decide between them, so the pieces are cut and rounded as CARLA 0.9.16 does it.
"""

import math

import numpy as np

from paddock.driving.maps.opendrive import Network, Road
from paddock.driving.maps.strips import Strip, StripId, lane_borders, runs_with_s, section_range
from paddock.driving.maps.town import CHORD, Surface

_STEP_M, _MOST_TURN_RAD, _MOST_LENGTH_M, _HAIR_M = 1.0, math.pi / 100, 100, 1e-6


def cut_into_chords(network: Network, strips: dict[StripId, Strip]) -> np.ndarray:
    chords = []
    for key, strip in strips.items():
        if strip.surface != Surface.DRIVING:
            continue
        places, headings = _centre_line(network.roads[key.road], key)
        first = 0
        for last in range(1, len(places)):
            has_turned = abs(headings[last] - headings[first]) > _MOST_TURN_RAD
            if has_turned or last - first > _MOST_LENGTH_M or last == len(places) - 1:
                chords.append((places[first], places[last], strip.samples["section"][0]))
                first = last
    return np.array(chords, CHORD)


def _centre_line(road: Road, key: StripId) -> tuple[np.ndarray, list[float]]:
    """Positions and headings a metre apart, in the direction of travel."""
    start_s, end_s = section_range(road, key.section)
    length_m = max(end_s - start_s - _HAIR_M, _HAIR_M)
    along_m = np.append(np.arange(_HAIR_M**2, length_m, _STEP_M), length_m)
    s = start_s + along_m if runs_with_s(road, key.lane) else end_s - along_m
    (t, slope), centre_t = np.add(*lane_borders(road, key, s)) / 2, road.lane_offset(s)[0]
    line, heading = road.reference.in_single_precision(s)
    rounded = heading.astype(np.float32).astype(float)
    sin, cos = np.sin(rounded).astype(np.float32), np.cos(rounded).astype(np.float32)
    x, y = line.real, line.imag
    for left_m in centre_t.astype(np.float32), (t - centre_t).astype(np.float32):
        x, y = x - left_m * sin, y + left_m * cos
    return np.column_stack([x, -y, road.elevation(s)[0]]), np.unwrap(heading + slope).tolist()
