"""Round off the corners of lanes, and close the turns that a car cannot make."""

import numpy as np

# At a corner of a road drawn as straight lines, outer lanes have a gap and inner ones double back.
_KINK_RAD, _BACKWARDS_M = 0.15, 0.02
_ROUNDED_RADIUS_M = 7.0
_FIRST_REACH, _REACH_GROWTH, _LONGEST_REACH = 4, 1.3, 200
"""In samples, on either side of a corner."""
_LEAST_GAIN = 1.05
_TURNING_RADIUS_M = 4.2
# The width of a lane lets a car lag this far behind its heading.
_SLACK_RAD = 0.5


def round_corners(samples: np.ndarray) -> None:
    """Replace the shortest stretch around each with a curve that a car can follow."""
    line, heading, forwards_m = _course(samples)
    corners = np.flatnonzero((np.abs(np.diff(heading)) > _KINK_RAD) | (forwards_m < -_BACKWARDS_M))
    done = -1
    for corner in corners.tolist():
        if corner >= done and (found := _rounding(line, heading, corner, corners)):
            at, curve, turned = found
            line[at], heading[at], done = curve, heading[at.start] + turned, at.stop - 1
            samples["x"][at], samples["y"][at] = line[at].real, line[at].imag
            samples["heading"][at] = heading[at]


def _course(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Positions as complex numbers, headings, and how far each step goes along its heading."""
    line, heading = samples["x"] + 1j * samples["y"], np.unwrap(samples["heading"].astype(float))
    return line, heading, (np.diff(line) * np.exp(-1j * heading[:-1])).real


def _rounding(
    line: np.ndarray, heading: np.ndarray, corner: int, corners: np.ndarray
) -> tuple[slice, np.ndarray, np.ndarray] | None:
    reach, best, best_radius_m = float(_FIRST_REACH), None, _TURNING_RADIUS_M / 2
    while reach < _LONGEST_REACH:
        # A corner that would be left too little room is rounded together with this one.
        last_near = corners[np.searchsorted(corners, corner + 2 * reach, side="right") - 1]
        first, last = max(corner - int(reach), 0), min(last_near + 1 + int(reach), len(line) - 1)
        curve, turned = _curve(line[[first, last]], heading[[first, last]], last - first + 1)
        bends = np.abs(np.diff(turned)) / np.maximum(np.abs(np.diff(curve)), 1e-9)
        # A hairpin's radius is fixed by its width, so reaching further would only move it back.
        if (radius_m := 1 / max(bends.max(), 1e-9)) > best_radius_m * _LEAST_GAIN:
            best, best_radius_m = (slice(first, last + 1), curve, turned), radius_m
        if radius_m >= _ROUNDED_RADIUS_M or last - first + 1 == len(line):
            break
        reach *= _REACH_GROWTH
    return best


def _curve(ends: np.ndarray, headings: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """A cubic Bezier curve that is near to an arc, and how far it has turned at each point."""
    handle_m = abs(ends[1] - ends[0]) / (3 * np.cos(np.ptp(headings).clip(0, np.pi) / 4) ** 2)
    b, c = ends + np.array([1, -1]) * handle_m * np.exp(1j * headings)
    (a, d), t = ends, np.linspace(0, 1, count)
    points = (1 - t) ** 3 * a + 3 * (1 - t) * t * ((1 - t) * b + t * c) + t**3 * d
    directions = (1 - t) ** 2 * (b - a) + 2 * (1 - t) * t * (c - b) + t**2 * (d - c)
    return points, np.unwrap(np.angle(directions * np.exp(-1j * headings[0])))


def tight_stretch(samples: np.ndarray) -> tuple[int, int] | None:
    """The first and last sample of a stretch that turns further than a car can in its length."""
    _, heading, forwards_m = _course(samples)
    distances_m = np.append(0, forwards_m.clip(0).cumsum())
    for side in (-1, 1):
        ahead_of_car = side * heading - distances_m / _TURNING_RADIUS_M
        lag = ahead_of_car - np.minimum.accumulate(ahead_of_car)
        if lag[last := int(lag.argmax())] > _SLACK_RAD:
            return int(ahead_of_car[:last].argmin()), last
    return None
