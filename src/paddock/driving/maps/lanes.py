"""Join strips into lanes that are cut only where something happens, and settle their rules."""

from collections import Counter, defaultdict

import numpy as np

from paddock.driving.maps.bends import round_corners, tight_stretch
from paddock.driving.maps.strips import Strip
from paddock.driving.maps.town import Signal, Surface

DEFAULT_SPEED_LIMIT_MPS = 50 / 3.6
# A signal this close to a junction is taken to guard the junction's edge.
_SIGNAL_REACH_M = 20.0


def build_lanes(strips: list[Strip]) -> tuple[list[Strip], dict[Strip, Signal]]:
    """The lanes, and the signal at the start of each that has one."""
    lanes = _join_chains(strips)
    for lane in lanes:
        round_corners(lane.samples)
        _apply_speed_signs(lane)
    signals = _settle_signals(lanes)
    _close_tight_turns(lanes)
    _close_hairpins(lanes)
    _inherit_speed_limits(lanes)
    return lanes, signals


def _join_chains(strips: list[Strip]) -> list[Strip]:
    arrivals = Counter(after for strip in strips for after in strip.successors)
    onward = {
        strip: after
        for strip in strips
        if len(strip.successors) == 1
        and arrivals[after := strip.successors[0]] == 1
        and after.junction == strip.junction
    }
    continued = set(onward.values())
    lanes: dict[Strip, Strip] = {}
    taken: set[Strip] = set()
    # Whatever is left after the chains with a beginning is a closed ring.
    for first in sorted(strips, key=lambda strip: strip in continued):
        chain, strip = [], first
        while strip not in taken:
            taken.add(strip)
            chain.append(strip)
            strip = onward.get(strip, strip)
        if chain:
            offsets = np.cumsum([0, *(len(each.samples) for each in chain[:-1])])
            lanes[first] = Strip(
                np.concatenate([each.samples for each in chain]),
                first.surface,
                first.junction,
                chain[-1].successors,
                [
                    (offset + sample, signal)
                    for each, offset in zip(chain, offsets, strict=True)
                    for sample, signal in each.signals
                ],
            )
    for lane in lanes.values():
        lane.successors = [lanes[after] for after in lane.successors]
    return list(lanes.values())


def _close_tight_turns(lanes: list[Strip]) -> None:
    """Such as the U-turns that SUMO writes at every junction. No lane then leads into them."""
    turns = {after for lane in lanes for after in lane.successors if after.junction is not None}
    tight = {each for each in turns if tight_stretch(each.samples)}
    for lane in lanes:
        lane.successors = [after for after in lane.successors if after not in tight]


def _close_hairpins(lanes: list[Strip]) -> None:
    """A lane ends before a bend that is too tight, and another begins after it."""
    for lane in lanes:  # It reaches those that it appends too.
        if lane.junction is not None or lane.surface != Surface.DRIVING:
            continue
        if stretch := tight_stretch(lane.samples):
            first, last = max(stretch[0], 1), min(stretch[1], len(lane.samples) - 2)
            if first < last:
                lanes.append(Strip(lane.samples[first : last + 1], Surface.PARKING, None))
                lanes.append(Strip(lane.samples[last:], Surface.DRIVING, None, lane.successors))
                lane.samples, lane.successors = lane.samples[: first + 1], []


def _apply_speed_signs(lane: Strip) -> None:
    """A sign overrides the road's limit until the next sign or the lane's end."""
    for sample, limit_mps in sorted(lane.signals):
        if not isinstance(limit_mps, Signal) and limit_mps > 0:
            lane.samples["speed_limit_mps"][sample:] = limit_mps


def _settle_signals(lanes: list[Strip]) -> dict[Strip, Signal]:
    """Move every stop line to a lane's start, cutting lanes at those between junctions."""
    signals: dict[Strip, Signal] = {}
    exits = {after for lane in lanes if lane.junction is not None for after in lane.successors}
    for lane in list(lanes):
        for sample, signal in sorted(lane.signals, reverse=True):
            if not isinstance(signal, Signal):
                continue
            distances_m = lane.distances_m()
            sample = min(sample, len(distances_m) - 1)
            left_m = distances_m[-1] - distances_m[sample]
            before_junction = {after.junction is not None for after in lane.successors} == {True}
            if lane.junction is not None:
                guarded = [lane]
            elif left_m < (_SIGNAL_REACH_M if before_junction else 1.0):
                guarded = lane.successors
            elif lane in exits and distances_m[sample] < _SIGNAL_REACH_M:
                guarded = []  # The back of a signal that faces those who enter the junction.
            elif distances_m[sample] < 1.0:
                guarded = [lane]
            else:
                rest = Strip(lane.samples[sample:], lane.surface, None, lane.successors)
                lane.samples, lane.successors = lane.samples[: sample + 1], [rest]
                lanes.append(rest)
                guarded = [rest]
            for each in guarded:  # Where a pole has both, the light overrides the sign.
                signals[each] = min(signal, signals.get(each, signal))
    # Once past a junction's stop line, a car is not stopped again inside it.
    for lane in [each for each in signals if each.junction is not None]:
        for after in lane.successors:
            if after.junction == lane.junction:
                signals.pop(after, None)
    return signals


def _inherit_speed_limits(lanes: list[Strip]) -> None:
    """Where no limit is stated, the lowest that leads there holds, but not past a junction."""
    arriving: defaultdict[Strip, float] = defaultdict(lambda: np.inf)
    driving = [lane for lane in lanes if lane.surface == Surface.DRIVING]
    pending = list(driving)
    while pending:
        lane = pending.pop()
        stated = lane.samples["speed_limit_mps"][~np.isnan(lane.samples["speed_limit_mps"])]
        leaving_mps = stated[-1] if len(stated) else arriving[lane]
        for after in lane.successors:
            leaves_junction = lane.junction is not None and after.junction is None
            if not leaves_junction and leaving_mps < arriving[after]:
                arriving[after] = leaving_mps
                pending.append(after)
    for lane in lanes:
        first_mps = arriving[lane] if np.isfinite(arriving[lane]) else DEFAULT_SPEED_LIMIT_MPS
        limits = np.append(first_mps, lane.samples["speed_limit_mps"])
        last_stated = np.maximum.accumulate(np.arange(len(limits)) * ~np.isnan(limits))
        lane.samples["speed_limit_mps"] = limits[last_stated][1:]
