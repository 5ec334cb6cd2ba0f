"""Write the built-in towns as OpenDRIVE, so that they go through the same reader as any other."""

import cmath
import itertools
import math
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from paddock.driving.maps.layouts import BUILTIN_TOWNS, Node, Street, lay_out

_WIDTHS_M = {"sidewalk": 3.0, "parking": 2.5, "biking": 1.6, "shoulder": 2.0}
_SIGNAL_TYPES = {
    "lights": "1000001",
    "all_way_stop": "206",
    "side_stop": "206",
    "side_yield": "205",
}


class _Pose(NamedTuple):
    position: complex
    direction: complex


def builtin_opendrive(name: str) -> bytes:
    recipe = BUILTIN_TOWNS[name]
    root = _TownWriter(name, lay_out(recipe), recipe.lane_width_m).root
    indent(root)
    return tostring(root, encoding="UTF-8", xml_declaration=True)


def _add(parent: Element, tag: str, **attributes: object) -> Element:
    # Rounding hides the last bits, in which maths libraries differ.
    written = {
        key: str(round(value, 8) + 0.0 if isinstance(value, float) else value)
        for key, value in attributes.items()
    }
    return SubElement(parent, tag, written)


def _fillet(start: _Pose, end: _Pose) -> list[tuple[_Pose, float, float]]:
    """Line, arc and line from one pose to another, as (start, length, curvature)."""
    turn = cmath.phase(end.direction / start.direction)
    chord = (end.position - start.position) / start.direction
    if abs(turn) < 1e-6:
        return [(start, abs(chord), 0.0)]
    after_m = chord.imag / math.sin(turn)
    before_m = chord.real - after_m * math.cos(turn)
    tangent_m = min(before_m, after_m)
    curvature = math.tan(turn / 2) / tangent_m
    arc_start = start._replace(position=start.position + start.direction * (before_m - tangent_m))
    arc_end = end._replace(position=end.position - end.direction * (after_m - tangent_m))
    parts = [
        (start, before_m - tangent_m, 0.0),
        (arc_start, turn / curvature, curvature),
        (arc_end, after_m - tangent_m, 0.0),
    ]
    return [part for part in parts if part[1] > 1e-4]


def _outer_lanes(street: Street) -> list[str]:
    """The types of those beyond the driving lanes."""
    return ["shoulder"] if street.is_one_way else [*filter(None, [street.side_lane]), "sidewalk"]


def _lane_ids(street: Street) -> list[int]:
    return [
        each for each in range(-street.lanes, street.lanes * (not street.is_one_way) + 1) if each
    ]


class _TownWriter:
    def __init__(self, name: str, nodes: list[Node], lane_width_m: float) -> None:
        self.root = Element("OpenDRIVE")
        _add(self.root, "header", revMajor=1, revMinor=4, name=name, vendor="paddock")
        self._width_m = lane_width_m
        # One counter for everything: CARLA loses links if a junction shares its id with a road.
        self._new_id = itertools.count(1).__next__
        streets = list(dict.fromkeys(street for node in nodes for street in node.streets))
        self._ids = {each: self._new_id() for each in (*streets, *nodes)}
        self._signals = {street: self._write_street(street) for street in streets}
        for node in nodes:
            (self._write_bend if len(node.streets) == 2 else self._write_junction)(node)
        order = ["header", "road", "controller", "junction"]
        self.root[:] = sorted(self.root, key=lambda element: order.index(element.tag))

    def _half_width_m(self, street: Street) -> float:
        return street.lanes * self._width_m + _WIDTHS_M.get(street.side_lane or "", 0)

    def _mouth(self, node: Node, street: Street) -> _Pose:
        """Where a street's centre line stops short of a node, facing away from it."""
        directions = [each.direction_from(node) for each in node.streets]
        sharpest = min(abs(cmath.phase(a / b)) for a, b in itertools.combinations(directions, 2))
        half_width_m = max(map(self._half_width_m, node.streets))
        setback_m = half_width_m / math.tan(sharpest / 2) + node.corner_m
        setback_m = min(setback_m, 0.45 * min(each.length_m for each in node.streets))
        direction = street.direction_from(node)
        return _Pose(node.position + direction * setback_m, direction)

    def _lane_pose(self, node: Node, street: Street, lane: int, arriving: bool) -> _Pose:
        """The end of the `lane`th lane from the middle; lane 0 is the centre line."""
        position, away = self._mouth(node, street)
        direction = -away if arriving else away
        return _Pose(position - 1j * direction * max(lane - 0.5, 0) * self._width_m, direction)

    @staticmethod
    def _lane_id(node: Node, street: Street, lane: int, arriving: bool) -> int:
        return -lane if (node is street.end) == arriving else lane

    def _link_to_street(self, node: Node, street: Street) -> dict[str, object]:
        contact = "start" if node is street.start else "end"
        return {"elementType": "road", "elementId": self._ids[street], "contactPoint": contact}

    def _link_to_node(self, node: Node, street: Street) -> dict[str, object]:
        if len(node.streets) > 2:
            return {"elementType": "junction", "elementId": self._ids[node]}
        contact = "start" if street is node.streets[0] else "end"
        return {"elementType": "road", "elementId": self._ids[node], "contactPoint": contact}

    def _write_road(
        self,
        road_id: int,
        ends: tuple[_Pose, _Pose],
        links: list[dict[str, object]],
        speed_kmh: int | None = None,
        junction: int = -1,
    ) -> Element:
        parts = _fillet(*ends)
        length_m = sum(part[1] for part in parts)
        road = _add(self.root, "road", name="", length=length_m, id=road_id, junction=junction)
        link = _add(road, "link")
        _add(link, "predecessor", **links[0])
        _add(link, "successor", **links[1])
        if speed_kmh:
            _add(_add(road, "type", s=0, type="town"), "speed", max=speed_kmh, unit="km/h")
        plan, s = _add(road, "planView"), 0.0
        for (position, direction), part_m, curvature in parts:
            place = {"x": position.real, "y": position.imag, "hdg": cmath.phase(direction)}
            geometry = _add(plan, "geometry", s=s, **place, length=part_m)
            if curvature:
                _add(geometry, "arc", curvature=curvature)
            else:
                _add(geometry, "line")
            s += part_m
        return road

    def _write_lanes(
        self, road: Element, links: dict[int, dict[str, int]], outer: list[str], offset_m: float = 0
    ) -> None:
        """`links` has an entry for each driving lane. `outer` has the types of those beyond."""
        lanes = _add(road, "lanes")
        _add(lanes, "laneOffset", s=0, a=offset_m, b=0, c=0, d=0)
        section = _add(lanes, "laneSection", s=0)
        outermost = max(map(abs, links))
        for side, sign in (("left", 1), ("center", 0), ("right", -1)):
            if sign == 0:
                centre = _add(_add(section, side), "lane", id=0, type="none")
                _add(centre, "roadMark", sOffset=0, type="solid", laneChange="none")
            elif sign in links:
                group = _add(section, side)
                lane_ids = [sign * each for each in range(1, outermost + 1 + len(outer))]
                for lane_id in sorted(lane_ids, reverse=True):
                    kind = "driving" if lane_id in links else outer[abs(lane_id) - outermost - 1]
                    lane = _add(group, "lane", id=lane_id, type=kind)
                    link = _add(lane, "link")
                    for end, other in links.get(lane_id, {}).items():
                        _add(link, end, id=other)
                    width_m = _WIDTHS_M.get(kind, self._width_m)
                    _add(lane, "width", sOffset=0, a=width_m, b=0, c=0, d=0)
                    mark, change = (
                        ("broken", "both") if abs(lane_id) < outermost else ("solid", "none")
                    )
                    _add(lane, "roadMark", sOffset=0, type=mark, laneChange=change)

    def _write_street(self, street: Street) -> Element:
        """Returns the road's <signals>, which the junctions at its ends fill."""
        start = self._lane_pose(street.start, street, 0, arriving=False)
        end = self._lane_pose(street.end, street, 0, arriving=True)
        nodes = {"predecessor": street.start, "successor": street.end}
        road_links = [self._link_to_node(node, street) for node in nodes.values()]
        road = self._write_road(self._ids[street], (start, end), road_links, street.speed_kmh)
        # A bend's road runs from its first street to its second, which may be against either.
        signs = {
            end_name: 1 if (node is street.end) == (street is node.streets[0]) else -1
            for end_name, node in nodes.items()
            if len(node.streets) == 2
        }
        lane_ids = _lane_ids(street)
        links = {each: {name: each * sign for name, sign in signs.items()} for each in lane_ids}
        self._write_lanes(road, links, _outer_lanes(street))
        return _add(road, "signals")

    def _write_bend(self, node: Node) -> None:
        before, after = node.streets
        ends = self._lane_pose(node, before, 0, True), self._lane_pose(node, after, 0, False)
        road_links = [self._link_to_street(node, street) for street in node.streets]
        road = self._write_road(self._ids[node], ends, road_links, before.speed_kmh)
        links = {
            lane_id: {
                "predecessor": self._lane_id(node, before, -lane_id, arriving=True),
                "successor": self._lane_id(node, after, -lane_id, arriving=False),
            }
            for lane_id in _lane_ids(before)
        }
        self._write_lanes(road, links, _outer_lanes(before))

    def _write_junction(self, node: Node) -> None:
        junction = _add(self.root, "junction", id=self._ids[node], name="")

        def turn(before: Street, after: Street) -> float:
            return cmath.phase(after.direction_from(node) / -before.direction_from(node))

        for before in (street for street in node.streets if street.leads_to(node)):
            exits = [each for each in node.streets if each is not before and each.leads_from(node)]
            for after in exits:
                if before.is_one_way and after.is_one_way and before.lanes != after.lanes:
                    lane_pairs = [(before.lanes, after.lanes)]  # A ramp meets the outer lane.
                elif turn(before, after) > math.pi / 4:
                    lane_pairs = [(1, 1)]
                elif turn(before, after) < -math.pi / 4:
                    lane_pairs = [(before.lanes, after.lanes)]
                else:
                    lane_pairs = [(n, n) for n in range(1, min(before.lanes, after.lanes) + 1)]
                is_rightmost = all(turn(before, after) <= turn(before, each) for each in exits)
                for lanes in lane_pairs:
                    beside_kerb = (
                        is_rightmost and lanes[0] == before.lanes and not before.is_one_way
                    )
                    self._write_connection(junction, node, (before, after), lanes, beside_kerb)

        if node.control == "none":
            return
        main_road = max(
            (pair for pair in itertools.combinations(node.streets, 2) if abs(turn(*pair)) < 1),
            key=lambda pair: (pair[0].lanes, pair[0].speed_kmh),
        )
        for street in node.streets:
            if not (node.control.startswith("side") and street in main_road):
                self._write_signal(junction, node, street)

    def _write_connection(
        self,
        junction: Element,
        node: Node,
        streets: tuple[Street, Street],
        lanes: tuple[int, int],
        beside_kerb: bool,
    ) -> None:
        arrival, departure = (node, streets[0], lanes[0], True), (node, streets[1], lanes[1], False)
        road_id = self._new_id()
        road = self._write_road(
            road_id,
            (self._lane_pose(*arrival), self._lane_pose(*departure)),
            [self._link_to_street(node, street) for street in streets],
            junction=self._ids[node],
        )
        links = {"predecessor": self._lane_id(*arrival), "successor": self._lane_id(*departure)}
        outer = ["shoulder"] * bool(streets[0].side_lane) + ["sidewalk"] if beside_kerb else []
        self._write_lanes(road, {-1: links}, outer, offset_m=self._width_m / 2)
        roads = {"incomingRoad": self._ids[streets[0]], "connectingRoad": road_id}
        connection = _add(junction, "connection", id=len(junction), **roads, contactPoint="start")
        _add(connection, "laneLink", **{"from": links["predecessor"], "to": -1})

    def _write_signal(self, junction: Element, node: Node, street: Street) -> None:
        at_end, is_light = node is street.end, node.control == "lights"
        mouths = [self._mouth(each, street).position for each in (street.start, street.end)]
        lane_ids = sorted(self._lane_id(node, street, lane, True) for lane in (1, street.lanes))
        signal_id = self._new_id()
        signal = _add(
            self._signals[street],
            "signal",
            id=signal_id,
            s=abs(mouths[1] - mouths[0]) - 0.1 if at_end else 0.1,
            t=(self._half_width_m(street) + 1) * (-1 if at_end else 1),
            zOffset=0,
            orientation="+" if at_end else "-",
            dynamic="yes" if is_light else "no",
            country="OpenDRIVE",
            type=_SIGNAL_TYPES[node.control],
            subtype=-1,
        )
        _add(signal, "validity", fromLane=lane_ids[0], toLane=lane_ids[1])
        if is_light:
            controller_id = self._new_id()
            _add(_add(self.root, "controller", id=controller_id), "control", signalId=signal_id)
            _add(junction, "controller", id=controller_id, sequence=node.streets.index(street))
