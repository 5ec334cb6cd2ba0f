"""Sample each lane of each lane section into a strip, and link the strips into a graph."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from paddock.driving.maps.curves import active_record
from paddock.driving.maps.opendrive import Lane, Network, Placement, Road, RoadLink, Steps
from paddock.driving.maps.town import Signal, Surface, record

STEP_M = 0.25
_HAIR_M = 1e-6
# Links between lane ends farther apart than this are mistakes in the file.
_MAX_GAP_M = 4.0
# Where two straight roads meet at 25 to 135 degrees, their outer lanes end far apart.
_MAX_GAP_AT_CORNER_M, _CORNER_COSINES = 15.0, (-0.71, 0.9)
_DRIVING = "driving entry exit onRamp offRamp connectingRamp mwyEntry mwyExit slipLane"
_SURFACES = {
    **dict.fromkeys(_DRIVING.split(), Surface.DRIVING),
    **dict.fromkeys(["parking", "bidirectional", "bus", "taxi", "HOV"], Surface.PARKING),
    **dict.fromkeys(["shoulder", "border", "stop", "restricted", "biking"], Surface.SHOULDER),
    **dict.fromkeys(["sidewalk", "walking", "median", "curb"], Surface.SIDEWALK),
}

SAMPLE = record(
    x="f8",
    y="f8",
    z="f4",
    heading="f4",
    half_width_m="f4",
    speed_limit_mps="f4",  # NaN where the file states none.
    change_left="?",
    change_right="?",
    mark_left="i1",
    mark_right="i1",
    section="i4",
    section_m="f4",
    is_bike_lane="?",
)


class StripId(NamedTuple):
    road: str
    section: int
    lane: int


@dataclass(eq=False)
class Strip:
    """A stretch of one lane's centre line, in its direction of travel and in CARLA's frame."""

    samples: np.ndarray
    surface: Surface
    junction: str | None
    successors: list["Strip"] = field(default_factory=list)
    signals: list[tuple[int, Signal | float]] = field(default_factory=list)
    """By sample: a signal's kind, or a speed sign's limit in m/s."""

    def distances_m(self) -> np.ndarray:
        steps = np.hypot(np.diff(self.samples["x"]), np.diff(self.samples["y"]))
        return np.append(0, steps.cumsum())


def build_strips(network: Network) -> dict[StripId, Strip]:
    strips = {key: strip for road in network.roads.values() for key, strip in _sample(road)}
    for number, strip in enumerate(strips.values()):
        strip.samples["section"] = number
    driving = {key: strip for key, strip in strips.items() if strip.surface == Surface.DRIVING}
    for before_id, after_id in _links(network):
        before, after = driving.get(before_id), driving.get(after_id)
        if before and after and after not in before.successors:
            end, start = before.samples[-1], after.samples[0]
            gap_m, turn = (
                np.hypot(*(end[e] - start[e] for e in "xy")),
                start["heading"] - end["heading"],
            )
            is_corner = _CORNER_COSINES[0] < np.cos(turn) < _CORNER_COSINES[1]
            if gap_m < (_MAX_GAP_AT_CORNER_M if is_corner else _MAX_GAP_M):
                before.successors.append(after)
    _place_signals(network, driving)
    return strips


def runs_with_s(road: Road, lane_id: int) -> bool:
    return (lane_id < 0) != road.left_hand_traffic


def section_range(road: Road, index: int) -> tuple[float, float]:
    is_last = index == len(road.sections) - 1
    end_s = road.length_m if is_last else road.sections[index + 1].start_s
    start_s = min(max(road.sections[index].start_s, 0), road.length_m)
    return start_s, min(max(end_s, start_s), road.length_m)


def _stations(road: Road, index: int) -> np.ndarray:
    """Where to sample a section: evenly, and on both sides of each place a width can jump."""
    start_s, end_s = section_range(road, index)
    # Records that start where the section ends belong to the next one.
    end_s = max(start_s, end_s - _HAIR_M)
    widths = [start_s + lane.extent.starts for lane in road.sections[index].lanes.values()]
    jumps = np.unique(np.concatenate([road.lane_offset.starts, *widths]))
    jumps = jumps[(start_s + _HAIR_M < jumps) & (jumps < end_s - _HAIR_M)]
    even = np.linspace(start_s, end_s, int((end_s - start_s) / STEP_M) + 2)
    return np.sort(np.concatenate([even, jumps - _HAIR_M, jumps + _HAIR_M]))


def lane_borders(road: Road, key: StripId, s: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The inner and the outer one, each as its offset from the reference line and its slope."""
    section, side = road.sections[key.section], 1 if key.lane > 0 else -1
    start_s, _ = section_range(road, key.section)
    inner_t = outer_t = road.lane_offset(s)
    for lane_id in sorted(
        (each for each in section.lanes if 0 < each * side <= key.lane * side), key=abs
    ):
        lane = section.lanes[lane_id]
        extent = lane.extent(s - start_s)
        inner_t, outer_t = outer_t, extent if lane.extent_is_border else outer_t + side * extent
    return inner_t, outer_t


def _sample(road: Road) -> Iterator[tuple[StripId, Strip]]:
    for index, section in enumerate(road.sections):
        s = _stations(road, index)
        start_s = s[0]
        centre, heading = road.reference(s)
        for side in (-1, 1):
            inner_lane = None
            for lane_id in sorted((each for each in section.lanes if each * side > 0), key=abs):
                lane, key = section.lanes[lane_id], StripId(road.id, index, lane_id)
                if lane.type in _SURFACES:
                    inner_t, outer_t = lane_borders(road, key, s)
                    t, slope = (inner_t + outer_t) / 2
                    line = centre + 1j * np.exp(1j * heading) * t
                    samples = np.zeros(len(s), SAMPLE)
                    samples["x"], samples["y"] = line.real, -line.imag
                    samples["z"] = road.elevation(s)[0]
                    samples["heading"] = -(heading + np.arctan(slope))
                    samples["half_width_m"] = np.abs(outer_t - inner_t)[0] / 2
                    samples["section_m"] = s[-1] - start_s
                    samples["is_bike_lane"] = lane.type == "biking"
                    _add_rules(samples, road, lane_id, lane, inner_lane, s, start_s)
                    inner_marks = inner_lane.marks if inner_lane else section.centre_marks
                    _add_marks(samples, road, lane.marks, inner_marks, s - start_s)
                    if not runs_with_s(road, lane_id):
                        samples = samples[::-1]
                        samples["heading"] += np.pi
                    yield key, Strip(samples, _SURFACES[lane.type], road.junction)
                inner_lane = lane


def _add_rules(
    samples: np.ndarray,
    road: Road,
    lane_id: int,
    lane: Lane,
    inner_lane: Lane | None,
    s: np.ndarray,
    start_s: float,
) -> None:
    own_limit = _held(lane.speed_limits_mps, s - start_s)
    road_limit = _held(road.speed_limits_mps, s)
    samples["speed_limit_mps"] = np.where(np.isnan(own_limit), road_limit, own_limit)

    # A lane holds the mark on its outer border, so the inner mark is its neighbour's.
    outwards, inwards = ("decrease", "increase") if lane_id < 0 else ("increase", "decrease")
    outer, inner = ("left", "right") if road.left_hand_traffic else ("right", "left")
    samples[f"change_{outer}"] = _may_cross(lane, outwards, s - start_s)
    if inner_lane:
        samples[f"change_{inner}"] = _may_cross(inner_lane, inwards, s - start_s)


def _add_marks(samples: np.ndarray, road: Road, outer: Steps, inner: Steps, s: np.ndarray) -> None:
    left, right = (outer, inner) if road.left_hand_traffic else (inner, outer)
    samples["mark_left"] = np.nan_to_num(_held(left, s))
    samples["mark_right"] = np.nan_to_num(_held(right, s))


def _held(steps: Steps, s: np.ndarray) -> np.ndarray:
    starts, values = np.array([(-np.inf, np.nan), *steps]).T
    return values[active_record(starts, s)]


def _may_cross(lane: Lane, direction: str, s: np.ndarray) -> np.ndarray:
    marks = [(start, float(allowed in ("both", direction))) for start, allowed in lane.crossings]
    return _held(marks, s) != 0


def _links(network: Network) -> Iterator[tuple[StripId, StripId]]:
    """Pairs (before, after). Files state a link at either end or both, so pairs may repeat."""

    def end_of(link: RoadLink, lane_id: int) -> StripId:
        road = network.roads.get(link.road)
        return StripId(
            link.road, len(road.sections) - 1 if road and not link.at_start else 0, lane_id
        )

    for road in network.roads.values():
        for index, section in enumerate(road.sections):
            for lane_id, lane in section.lanes.items():
                here = StripId(road.id, index, lane_id)
                for step, link, lane_ids in (
                    (-1, road.predecessor, lane.predecessors),
                    (1, road.successor, lane.successors),
                ):
                    if 0 <= index + step < len(road.sections):
                        others = [StripId(road.id, index + step, each) for each in lane_ids]
                    else:
                        others = [end_of(link, each) for each in lane_ids] if link else []
                    is_onward = (step == 1) == runs_with_s(road, lane_id)
                    yield from ((here, other) if is_onward else (other, here) for other in others)

    for connection in (each for junction in network.junctions for each in junction):
        incoming = network.roads.get(connection.incoming_road)
        entered = network.roads.get(connection.entry.road)
        if not (incoming and entered):
            continue
        for from_id, to_id in connection.lane_links:
            # A direct junction lists both directions of travel under one connection.
            is_onward = runs_with_s(entered, to_id) == connection.entry.at_start
            at_start = runs_with_s(incoming, from_id) != is_onward
            pair = end_of(RoadLink(incoming.id, at_start), from_id), end_of(connection.entry, to_id)
            yield pair if is_onward else (pair[1], pair[0])


def _place_signals(network: Network, driving: dict[StripId, Strip]) -> None:
    placed = [(road, each) for road in network.roads.values() for each in road.placements]
    kinds = {each.signal_id: each.kind for _, each in placed if each.kind is not None}
    referred = {each.signal_id for _, each in placed if each.kind is None and _names_lanes(each)}
    for road, placement in placed:
        kind = kinds.get(placement.signal_id) if placement.kind is None else placement.kind
        # If references name a signal's lanes and it names none itself, it is just the pole.
        if kind is None or (placement.signal_id in referred and not _names_lanes(placement)):
            continue
        starts = [section.start_s for section in road.sections]
        index = int(active_record(starts, np.array(placement.s)))
        start_s, end_s = section_range(road, index)
        share = np.clip((placement.s - start_s) / max(end_s - start_s, 1e-9), 0, 1)
        lane_ids = [
            each for each in road.sections[index].lanes if (road.id, index, each) in driving
        ]
        for lane_id in _governed(road, placement, lane_ids):
            strip = driving[StripId(road.id, index, lane_id)]
            along = share if runs_with_s(road, lane_id) else 1 - share
            distances_m = strip.distances_m()
            sample = int(np.searchsorted(distances_m, along * distances_m[-1]))
            strip.signals.append((sample, kind))


def _names_lanes(placement: Placement) -> bool:
    return any(lanes != range(1) for lanes in placement.lanes)


def _governed(road: Road, placement: Placement, lane_ids: list[int]) -> list[int]:
    # Validity comes first: in CARLA's towns the orientation is the wrong way round.
    if _names_lanes(placement):
        lane_ids = [each for each in lane_ids if any(each in lanes for lanes in placement.lanes)]
        if len({runs_with_s(road, each) for each in lane_ids}) < 2:
            return lane_ids
    if placement.orientation in ("+", "-"):
        with_s = placement.orientation == "+"
        return [each for each in lane_ids if runs_with_s(road, each) == with_s]
    if placement.orientation == "side":
        t = placement.t - road.lane_offset(np.array([placement.s]))[0, 0]
        return [each for each in lane_ids if each * t > 0] or lane_ids
    return lane_ids
