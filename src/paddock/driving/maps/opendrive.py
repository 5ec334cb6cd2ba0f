"""Parse an OpenDRIVE file into roads and junctions, close to how the file states them."""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from xml.etree.ElementTree import Element

from paddock.driving.maps.curves import Cubics, ReferenceLine, read_length
from paddock.driving.maps.town import Mark, Signal
from paddock.driving.maps.xml_files import number, read_children, text
from paddock.errors import InputError

MAX_TOTAL_LANE_LENGTH_M = 20_000_000.0
_MPS_PER_UNIT = {"m/s": 1.0, "km/h": 1 / 3.6, "mph": 0.44704}
_SIGN_TYPES = {"206": Signal.STOP, "205": Signal.YIELD, "R1-1": Signal.STOP, "R1-2": Signal.YIELD}
# The catalogue's lights for motor traffic. The other 10000xx types are for walkers and cyclists.
_LIGHT_TYPES = {"1000001", "1000008", "1000009", "1000010", "1000011", "1000012", "1000020"}
_SPEED_SIGN_TYPE = "274"
# CARLA's speed signs are objects, named Speed_30, Speedlimit60Assembly or even SppedLimit40...
_SPEED_OBJECT = re.compile(r"sp[ep]ed(?:limit)?_?(\d+)", re.IGNORECASE)

Steps = list[tuple[float, float]]
"""A value that holds from each start on."""


@dataclass(frozen=True)
class Lane:
    type: str
    extent: Cubics
    extent_is_border: bool
    """Whether `extent` is the outer border's offset instead of the width."""
    predecessors: list[int]
    successors: list[int]
    crossings: list[tuple[float, str]]
    """The outer road mark's `laneChange`, from each start on."""
    marks: Steps
    """How that mark looks."""
    speed_limits_mps: Steps


@dataclass(frozen=True)
class Section:
    start_s: float
    lanes: dict[int, Lane]
    centre_marks: Steps


@dataclass(frozen=True)
class RoadLink:
    road: str
    at_start: bool


@dataclass(frozen=True)
class Placement:
    """Where on a road a signal applies."""

    signal_id: str
    kind: Signal | float | None
    """A speed sign's is its limit in m/s. None for a reference to a signal elsewhere."""
    s: float
    t: float
    orientation: str
    lanes: list[range]
    """From `validity`. Empty if that is absent."""


@dataclass(frozen=True)
class Road:
    id: str
    length_m: float
    junction: str | None
    left_hand_traffic: bool
    reference: ReferenceLine
    elevation: Cubics
    lane_offset: Cubics
    sections: list[Section]
    predecessor: RoadLink | None
    successor: RoadLink | None
    speed_limits_mps: Steps
    placements: list[Placement]


@dataclass(frozen=True)
class Connection:
    incoming_road: str
    entry: RoadLink
    lane_links: list[tuple[int, int]]


@dataclass(frozen=True)
class Network:
    roads: dict[str, Road]
    junctions: list[list[Connection]]


def read_network(path: Path) -> Network:
    roads: dict[str, Road] = {}
    junctions = []
    lane_length_m = 0.0
    for item in read_children(path, "OpenDRIVE", _read_child):
        if isinstance(item, Road):
            if item.id in roads:
                raise InputError(f"{path} has two roads with the id {item.id}. Rename one.")
            roads[item.id] = item
            lane_length_m += item.length_m * max(len(each.lanes) or 1 for each in item.sections)
            if lane_length_m > MAX_TOTAL_LANE_LENGTH_M:
                limit_km = MAX_TOTAL_LANE_LENGTH_M / 1000
                raise InputError(f"{path} has more than {limit_km:,.0f} km of lanes. Split it.")
        elif item is not None:
            junctions.append(item)
    return Network(roads, junctions)


def _read_child(element: Element) -> Road | list[Connection] | None:
    if element.tag == "road":
        return _read_road(element)
    if element.tag == "junction":
        return [
            _read_connection(each)
            for each in element.iterfind("connection")
            if each.get("type") != "virtual"
        ]
    return None


def _read_road(road: Element) -> Road:
    sections = [_read_section(each) for each in road.iterfind("lanes/laneSection")]
    if not sections:
        raise ValueError("it has no <laneSection>.")
    junction = road.get("junction", "-1").strip()
    return Road(
        id=text(road, "id"),
        length_m=read_length(road),
        junction=None if junction in ("-1", "") else junction,
        left_hand_traffic=road.get("rule") == "LHT",
        reference=ReferenceLine(road.iterfind("planView/geometry")),
        elevation=Cubics.read(road.iterfind("elevationProfile/elevation"), "s"),
        lane_offset=Cubics.read(road.iterfind("lanes/laneOffset"), "s"),
        sections=sorted(sections, key=lambda section: section.start_s),
        predecessor=_read_road_link(road.find("link/predecessor")),
        successor=_read_road_link(road.find("link/successor")),
        speed_limits_mps=[
            (number(each, "s"), _speed_mps(each.find("speed"))) for each in road.iterfind("type")
        ],
        placements=list(_read_placements(road)),
    )


def _read_road_link(link: Element | None) -> RoadLink | None:
    if link is None or link.get("elementType") == "junction":
        return None
    return RoadLink(text(link, "elementId"), link.get("contactPoint") != "end")


def _read_section(section: Element) -> Section:
    lanes: dict[int, Lane] = {}
    for lane in section.iterfind("*/lane"):
        if (lane_id := int(number(lane, "id"))) in lanes:
            raise ValueError(f"a <laneSection> has two lanes with the id {lane_id}. Renumber one.")
        lanes[lane_id] = _read_lane(lane)
    centre = lanes.pop(0, None)
    return Section(number(section, "s"), lanes, centre.marks if centre else [])


def _read_lane(lane: Element) -> Lane:
    widths, borders = lane.findall("width"), lane.findall("border")
    return Lane(
        type=lane.get("type", "none"),
        extent=Cubics.read(widths or borders, "sOffset"),
        extent_is_border=bool(borders and not widths),
        predecessors=_ids(lane.iterfind("link/predecessor")),
        successors=_ids(lane.iterfind("link/successor")),
        crossings=[
            (number(mark, "sOffset", 0.0), mark.get("laneChange", "both"))
            for mark in lane.iterfind("roadMark")
        ],
        marks=[(number(mark, "sOffset", 0.0), _look(mark)) for mark in lane.iterfind("roadMark")],
        speed_limits_mps=[
            (number(speed, "sOffset", 0.0), _speed_mps(speed)) for speed in lane.iterfind("speed")
        ],
    )


def _look(mark: Element) -> Mark:
    """A double line is solid if either half is. Kerbs and grass are no paint."""
    kind = mark.get("type", "none")
    if "solid" in kind:
        return Mark.SOLID
    return Mark.BROKEN if "broken" in kind or "dots" in kind else Mark.NONE


def _ids(elements: Iterable[Element]) -> list[int]:
    return [int(number(element, "id")) for element in elements]


def _speed_mps(speed: Element | None, value: str = "max", default_unit: str = "m/s") -> float:
    """NaN where no limit is stated."""
    if speed is None or speed.get(value) in (None, "", "no limit", "undefined"):
        return math.nan
    unit = speed.get("unit") or default_unit
    if unit not in _MPS_PER_UNIT:
        raise ValueError(f"a speed has the unit '{unit}'. Use m/s, km/h or mph.")
    limit_mps = number(speed, value) * _MPS_PER_UNIT[unit]
    return limit_mps if limit_mps > 0 else math.nan


def _read_placements(road: Element) -> Iterator[Placement]:
    for reference in road.iterfind("signals/signalReference"):
        yield _read_placement(reference, None)
    for signal in road.iterfind("signals/signal"):
        kind = signal.get("type", "")
        if kind in _LIGHT_TYPES:
            yield _read_placement(signal, Signal.LIGHT)
        elif kind in _SIGN_TYPES:
            yield _read_placement(signal, _SIGN_TYPES[kind])
        elif kind == _SPEED_SIGN_TYPE:
            yield _read_placement(signal, _speed_mps(signal, "value", "km/h"))
    for thing in road.iterfind("objects/object"):
        if named := _SPEED_OBJECT.match(thing.get("name", "")):
            # Their orientation is unreliable, so they govern the side on which they stand.
            yield Placement(
                "", int(named[1]) / 3.6, number(thing, "s"), number(thing, "t"), "side", []
            )


def _read_placement(signal: Element, kind: Signal | float | None) -> Placement:
    bounds = [
        sorted(int(number(validity, end)) for end in ("fromLane", "toLane"))
        for validity in signal.iterfind("validity")
    ]
    return Placement(
        signal_id=text(signal, "id"),
        kind=kind,
        s=number(signal, "s"),
        t=number(signal, "t", 0.0),
        orientation=signal.get("orientation", "none"),
        lanes=[range(low, high + 1) for low, high in bounds],
    )


def _read_connection(connection: Element) -> Connection:
    # A direct junction has no connecting roads: it links straight to the next road.
    road = connection.get("linkedRoad") or text(connection, "connectingRoad")
    return Connection(
        incoming_road=connection.get("incomingRoad", "").strip(),
        entry=RoadLink(road, connection.get("contactPoint") != "end"),
        lane_links=[
            (int(number(link, "from")), int(number(link, "to")))
            for link in connection.iterfind("laneLink")
        ],
    )
