"""From an OpenDRIVE file to a `Town`."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.spatial import KDTree

from paddock.driving.maps.chords import cut_into_chords
from paddock.driving.maps.junctions import assign_phases, with_conflicts
from paddock.driving.maps.lanes import build_lanes
from paddock.driving.maps.neighbours import find_approaches, find_neighbours
from paddock.driving.maps.opendrive import read_network
from paddock.driving.maps.spans import cut_into_spans
from paddock.driving.maps.strips import STEP_M, Strip, build_strips
from paddock.driving.maps.town import (
    CELL_M,
    CONFLICT,
    KERB_OFFSET_M,
    LANE,
    MIN_HALF_WIDTH_M,
    ORIGIN,
    POINT,
    SPAN_CELL_M,
    STREET_CELL_M,
    Command,
    Signal,
    Surface,
    Town,
    bucket_of,
    positions,
)
from paddock.errors import InputError

# Positions are 32-bit floats, which resolve 8 mm at this distance.
MAX_COORDINATE_M = 100_000.0
_MAX_STRETCH = 10
# A lane gets the widest spacing that keeps its chords this close to its true centre line.
_SPACINGS_M = (1.0, 0.5, 0.25, 0.125)
_TOLERANCE_M = 0.035
_CORNERING_MPS2 = 3.5
_SLOWING_MPS2 = 2.0
_SMOOTHING_M = 5.0
_TURN_RAD = math.radians(35)


@dataclass(frozen=True)
class TownFacts:
    driving_lane_length_m: float
    junctions: int
    traffic_lights: int
    stop_signs: int
    yield_signs: int


def read_town(path: Path) -> tuple[Town, TownFacts]:
    network = read_network(path)
    with np.errstate(over="ignore", invalid="ignore"):  # What overflows is refused below.
        by_id = build_strips(network)
    strips = list(by_id.values())
    driving = [strip for strip in strips if strip.surface == Surface.DRIVING]
    if not driving:
        raise InputError(f'{path} has no lane of type="driving", so nothing can drive there.')
    _require_plausible(strips, path)
    signals = [each.kind for road in network.roads.values() for each in road.placements]
    facts = TownFacts(
        driving_lane_length_m=round(float(sum(strip.distances_m()[-1] for strip in driving)), 1),
        junctions=len(network.junctions),
        traffic_lights=sum(each is Signal.LIGHT for each in signals),
        stop_signs=sum(each is Signal.STOP for each in signals),
        yield_signs=sum(each is Signal.YIELD for each in signals),
    )
    town = with_conflicts(_tabulate(cut_into_chords(network, by_id), *build_lanes(strips)))
    assign_phases(town)
    _mark_kerbs(town.points)
    return town, facts


def _require_plausible(strips: list[Strip], path: Path) -> None:
    for samples in (strip.samples for strip in strips):
        extents_m = np.hypot(samples["x"], samples["y"]), samples["z"], samples["half_width_m"]
        if not np.abs(extents_m).max() < MAX_COORDINATE_M:
            raise InputError(
                f"{path} has lanes more than {MAX_COORDINATE_M / 1000:g} km from its origin. "
                "Export it with local coordinates."
            )
    # The limit on lanes goes by the lengths that roads state, and a wild curve is far longer.
    stated_m = STEP_M * sum(len(strip.samples) for strip in strips)
    if sum(strip.distances_m()[-1] for strip in strips) > _MAX_STRETCH * stated_m:
        raise InputError(
            f"{path} has lanes more than {_MAX_STRETCH} times as long as their roads. Check that "
            "widths and curvatures are in metres."
        )


def _tabulate(chords: np.ndarray, strips: list[Strip], signals: dict[Strip, Signal]) -> Town:
    index_of = {strip: index for index, strip in enumerate(strips)}
    junction_ids = dict.fromkeys(strip.junction for strip in strips if strip.junction is not None)
    junction_of = {junction: index for index, junction in enumerate(junction_ids)}
    lanes = np.zeros(len(strips), LANE)
    parts, origins, point_count = [], [], 0
    successors: list[int] = []
    for index, (strip, lane) in enumerate(zip(strips, lanes, strict=True)):
        points, nearest, length_m = _resample(strip)
        points["lane"] = index
        lane["first_point"], lane["last_point"] = point_count, point_count + len(points) - 1
        lane["length_m"], lane["spacing_m"] = length_m, length_m / (len(points) - 1)
        lane["first_successor"], lane["successor_count"] = len(successors), len(strip.successors)
        lane["junction"] = -1 if strip.junction is None else junction_of[strip.junction]
        lane["command"] = _command(strip)
        lane["signal"] = signals.get(strip, Signal.NONE)
        successors += [index_of[after] for after in strip.successors]
        parts.append(points)
        origins.append(nearest[list(ORIGIN.names or ())].astype(ORIGIN))
        point_count += len(points)
    points = np.concatenate(parts, dtype=POINT)
    on_street = (
        (points["surface"] == Surface.DRIVING)
        & (lanes["junction"][points["lane"]] < 0)
        & (points["half_width_m"] >= MIN_HALF_WIDTH_M)
    )
    onward = np.array(successors, np.int32)
    spans = cut_into_spans(lanes, points, onward)
    firsts = points[spans["first_point"]]
    span_starts, order = _spatial_hash(firsts, np.arange(len(spans)), SPAN_CELL_M)
    return Town(
        lanes,
        points,
        onward,
        np.zeros(0, CONFLICT),
        *_spatial_hash(points, np.arange(len(points)), CELL_M),
        *_spatial_hash(points, np.flatnonzero(on_street), STREET_CELL_M),
        span_starts,
        spans[order],
        find_neighbours(points),
        np.concatenate(origins, dtype=ORIGIN),
        chords,
        *find_approaches(lanes, points, onward),
    )


def _resample(strip: Strip) -> tuple[np.ndarray, np.ndarray, float]:
    """Evenly spaced points, so that a kernel finds the one at a distance by division.

    With them come the nearest sample to each, and the length.
    """
    samples, distances_m = strip.samples, strip.distances_m()
    length_m = max(float(distances_m[-1]), 1e-3)
    centres = samples["x"] + 1j * samples["y"]
    for spacing_m in _SPACINGS_M:
        at_m = np.linspace(0, length_m, math.ceil(length_m / spacing_m) + 1)
        on_chords = np.interp(distances_m, at_m, np.interp(at_m, distances_m, centres))
        if strip.surface != Surface.DRIVING or np.abs(on_chords - centres).max() < _TOLERANCE_M:
            break
    points = np.zeros(len(at_m), POINT)
    for name in ("x", "y", "z", "half_width_m"):
        points[name] = np.interp(at_m, distances_m, samples[name])
    nearest = np.minimum(np.searchsorted(distances_m, at_m), len(samples) - 1)
    for name in ("speed_limit_mps", "change_left", "change_right", "mark_left", "mark_right"):
        points[name] = samples[name][nearest]
    heading = np.interp(at_m, distances_m, np.unwrap(samples["heading"]))
    points["cos"], points["sin"], points["surface"] = (
        np.cos(heading),
        np.sin(heading),
        strip.surface,
    )

    turn_per_point = uniform_filter1d(np.gradient(heading), round(_SMOOTHING_M / spacing_m))
    curvature = np.abs(turn_per_point) / max(at_m[1], spacing_m / 2)
    most_squared = np.minimum(points["speed_limit_mps"] ** 2, _CORNERING_MPS2 / (curvature + 1e-6))
    # v^2 + 2 b s is constant while braking, so its running minimum from the end is the envelope.
    braked = 2 * _SLOWING_MPS2 * at_m
    points["pace_mps"] = np.sqrt(
        np.minimum.accumulate((most_squared + braked)[::-1])[::-1] - braked
    )
    return points, samples[nearest], length_m


def _command(strip: Strip) -> Command:
    if strip.junction is None:
        return Command.FOLLOW
    headings = np.unwrap(strip.samples["heading"])
    turned = headings[-1] - headings[0]
    if abs(turned) < _TURN_RAD:
        return Command.STRAIGHT
    return Command.RIGHT if turned > 0 else Command.LEFT


def _spatial_hash(
    points: np.ndarray, chosen: np.ndarray, cell_m: float
) -> tuple[np.ndarray, np.ndarray]:
    buckets = 1 << len(chosen).bit_length()
    columns, rows = (np.floor(points[axis][chosen] / cell_m).astype(np.int64) for axis in "xy")
    homes = bucket_of(columns, rows, buckets)
    starts = np.append(0, np.bincount(homes, minlength=buckets).cumsum())
    return starts.astype(np.int32), chosen[np.argsort(homes, kind="stable")].astype(np.int32)


def _mark_kerbs(points: np.ndarray) -> None:
    is_driving = points["surface"] == Surface.DRIVING
    driving = points[is_driving]
    centres = positions(driving)
    tree = KDTree(centres)
    right = np.stack([-driving["sin"], driving["cos"], np.zeros(len(driving))], axis=1)
    for side in (-1, 1):
        beside = centres + right * (side * (driving["half_width_m"] + KERB_OFFSET_M))[:, None]
        distances_m, nearest = tree.query(beside, k=min(8, len(driving)))
        room_m = (distances_m - driving["half_width_m"][nearest]).min(axis=1)
        driving["kerb"][room_m > KERB_OFFSET_M - 0.2] = side
    points[is_driving] = driving
