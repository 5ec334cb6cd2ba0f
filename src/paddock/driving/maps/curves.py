"""The curves of OpenDRIVE: five kinds of reference line, and piecewise cubics along it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Self
from xml.etree.ElementTree import Element

import numpy as np
from numpy.polynomial import Polynomial

from paddock.driving.maps.xml_files import number

MAX_LENGTH_M = 100_000.0
_TABLE_STEP_M = 0.05

Shape = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
"""From distance along a curve to position (as u + iv) and heading, in the curve's own frame."""


def read_length(element: Element) -> float:
    length = number(element, "length")
    if not 0 <= length <= MAX_LENGTH_M:
        raise ValueError(f"<{element.tag}> is {length:g} m long. The limit is {MAX_LENGTH_M:g} m.")
    return length


def active_record(starts: np.ndarray | list[float], s: np.ndarray) -> np.ndarray:
    """For each `s`, the index of the last record that starts at or before it (else the first)."""
    return np.maximum(np.searchsorted(starts, s, side="right") - 1, 0)


@dataclass(frozen=True)
class Cubics:
    """A width, offset or elevation: a + b ds + c ds^2 + d ds^3 from each record's start."""

    records: np.ndarray

    @classmethod
    def read(cls, elements: Iterable[Element], start: str) -> Self:
        rows = [[number(each, start), *(number(each, k, 0.0) for k in "abcd")] for each in elements]
        return cls(np.array(sorted(rows, key=lambda row: row[0]) or [[0.0] * 5]))

    @property
    def starts(self) -> np.ndarray:
        return self.records[:, 0]

    def __call__(self, s: np.ndarray) -> np.ndarray:
        """Two rows: the value, and its slope along s."""
        start, a, b, c, d = self.records[active_record(self.starts, s)].T
        ds = s - start
        return np.array([a + ds * (b + ds * (c + ds * d)), b + ds * (2 * c + ds * 3 * d)])


def _table(length: float) -> np.ndarray:
    return np.linspace(0, length, int(length / _TABLE_STEP_M) + 2)


def _arc(curvature: float) -> Shape:
    # The chord written with sinc stays exact as the curvature goes to zero: a line.
    def shape(s: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        turned = curvature * s
        return s * np.sinc(turned / (2 * np.pi)) * np.exp(0.5j * turned), turned

    return shape


def _spiral(start: float, end: float, length: float) -> Shape:
    # Integrated numerically: Fresnel integrals lose all precision when start is close to end.
    heading = Polynomial([0, start, (end - start) / (2 * length)])

    def shape(s: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        table = _table(length)
        steps = np.diff(table) * np.exp(1j * heading((table[:-1] + table[1:]) / 2))
        return np.interp(s, table, np.append(0, steps.cumsum())), heading(s)

    return shape


def _parametric(curve: Polynomial, last_parameter: float, length: float, stretch: bool) -> Shape:
    """A cubic whose parameter is not its arc length, so the two are matched by a table."""

    def shape(s: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        parameters = _table(length) * last_parameter / length
        travelled = np.append(0, np.abs(np.diff(curve(parameters))).cumsum())
        wanted = s * travelled[-1] / length if stretch else s
        at = np.interp(wanted, travelled, parameters)
        return curve(at), np.angle(curve.deriv()(at))

    return shape


def _read_shape(geometry: Element, length: float) -> Shape:
    for kind in geometry:
        if kind.tag == "line":
            return _arc(0.0)
        if kind.tag == "arc":
            return _arc(number(kind, "curvature"))
        if kind.tag == "spiral":
            return _spiral(number(kind, "curvStart"), number(kind, "curvEnd"), length)
        if kind.tag == "poly3":
            curve = Polynomial([1j * number(kind, k) for k in "abcd"]) + Polynomial([0, 1])
            return _parametric(curve, length, length, stretch=False)
        if kind.tag == "paramPoly3":
            curve = Polynomial([number(kind, f"{k}U") + 1j * number(kind, f"{k}V") for k in "abcd"])
            last_parameter = length if kind.get("pRange") == "arcLength" else 1.0
            return _parametric(curve, last_parameter, length, stretch=True)
    raise ValueError("a <geometry> holds no line, arc, spiral, poly3 or paramPoly3.")


class ReferenceLine:
    def __init__(self, geometries: Iterable[Element]) -> None:
        self._starts: list[float] = []
        self._parts: list[tuple[complex, float, Shape]] = []
        self._curvatures: list[float] = []
        for geometry in sorted(geometries, key=lambda each: number(each, "s")):
            origin = complex(number(geometry, "x"), number(geometry, "y"))
            shape = _read_shape(geometry, max(read_length(geometry), 1e-9))
            self._starts.append(number(geometry, "s"))
            self._parts.append((origin, number(geometry, "hdg"), shape))
            arc = geometry.find("arc")
            self._curvatures.append(0.0 if arc is None else number(arc, "curvature"))
        if not self._parts:
            raise ValueError("it has no <geometry> in its <planView>.")

    def __call__(self, s: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Position as x + iy, and heading, in OpenDRIVE's frame."""
        positions, headings = np.empty(len(s), complex), np.empty(len(s))
        active = active_record(self._starts, s)
        for index in np.unique(active):
            origin, heading, shape = self._parts[index]
            here = active == index
            local, turned = shape(s[here] - self._starts[index])
            positions[here] = origin + local * np.exp(1j * heading)
            headings[here] = heading + turned
        return positions, headings

    def in_single_precision(self, s: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """With CARLA's rounding errors. It reaches a point of an arc by way of the arc's centre."""
        (exact, headings), active = self(s), active_record(self._starts, s)
        origins, turns = np.array([self._parts[index][:2] for index in active]).T
        curvatures = np.take(self._curvatures, active)
        radii = np.divide(1, curvatures, out=np.zeros(len(s)), where=np.abs(curvatures) > 1e-9)
        to_centres = 1j * radii * np.exp(1j * turns)
        legs = np.array([origins, to_centres, exact - origins - to_centres], np.complex64)
        return legs[0] + legs[1] + legs[2], headings
