"""A route file's <scenario>, with its trigger and parameters."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, SubElement

from paddock.driving.maps.xml_files import number, text

Parameters = Mapping[str, Any]
"""Each is a number, a word, a pair `from` and `to`, or a place as x, y and z."""

_DISTANCE_M, _MPS, _KMH = (0, 2000), (0, 70), (0, 250)
_NUMBERS = {
    **dict.fromkeys(["distance", "bicycle_drive_distance", "flow_distance"], _DISTANCE_M),
    **dict.fromkeys(["front_vehicle_distance", "behind_vehicle_distance"], _DISTANCE_M),
    **dict.fromkeys(["frequency", "source_dist_interval"], _DISTANCE_M),
    **dict.fromkeys(["speed", "bicycle_speed"], _KMH),
    "flow_speed": _MPS,
    "crossing_angle": (-89, 89),
    "offset": (-10, 10),
}
_INTERVALS = ("frequency", "source_dist_interval")
_PLACES = ("start_actor_flow", "end_actor_flow", "other_actor_location")
_DIRECTIONS = ("left", "right", "opposite")


class Trigger(NamedTuple):
    """Its height and yaw may be NaN."""

    x: float
    y: float
    z: float
    yaw: float


class Scenario(NamedTuple):
    type: str
    trigger: Trigger | None
    parameters: Parameters


def read_scenario(element: Element) -> Scenario:
    """As in the leaderboard, a parameter that no type has is passed over."""
    parameters: dict[str, Any] = {}
    for child in element:
        if child.tag in _NUMBERS:
            parameters[child.tag] = _read_numbers(child)
        elif child.tag in _PLACES:
            parameters[child.tag] = _read_place(child)
        elif child.tag == "blocker_model":
            parameters[child.tag] = text(child, "value")
        elif child.tag == "direction":
            parameters[child.tag] = side = text(child, "value").lower()
            if side not in _DIRECTIONS:
                raise ValueError(f'<direction> has value="{side}". Write left, right or opposite.')
    point = element.find("trigger_point")
    trigger = (
        None if point is None else Trigger(*_read_place(point), number(point, "yaw", math.nan))
    )
    return Scenario(text(element, "type"), trigger, parameters)


def _read_place(element: Element) -> tuple[float, float, float]:
    return number(element, "x"), number(element, "y"), number(element, "z", math.nan)


def _read_numbers(element: Element) -> float | tuple[float, float]:
    is_interval = element.tag in _INTERVALS
    names = ("from", "to") if is_interval and "value" not in element.attrib else ("value",)
    values, (least, most) = [number(element, name) for name in names], _NUMBERS[element.tag]
    for value in values:
        if not least <= value <= most:
            raise ValueError(f"<{element.tag}> is {value:g}. Write from {least} to {most}.")
    return (min(values), max(values)) if is_interval else values[0]


def element_of(scenario: Scenario, name: str) -> Element:
    assert scenario.trigger
    element = Element("scenario", name=name, type=scenario.type)
    trigger = {key: f"{value:z.1f}" for key, value in scenario.trigger._asdict().items()}
    SubElement(element, "trigger_point", trigger)
    for tag, value in scenario.parameters.items():
        if not isinstance(value, tuple):
            SubElement(element, tag, value=str(value))
        else:
            names = "xyz" if tag in _PLACES else ("from", "to")
            SubElement(
                element, tag, {key: f"{each:g}" for key, each in zip(names, value, strict=True)}
            )
    return element
