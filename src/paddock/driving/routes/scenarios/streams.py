"""Scripts in which the ego must find a gap in a stream that is blind to it."""

import math
from typing import Any

import numpy as np

from paddock.driving.routes.course import NEVER_M, Lamp, When
from paddock.driving.routes.scenarios.junctions import cleared, require_lights
from paddock.driving.routes.scenarios.placement import Placement
from paddock.driving.routes.scenarios.roads import Arm, Roads, track_through
from paddock.driving.routes.scenarios.scripts import CYCLIST, Actor, Script, Skipped, Unsupported

_SOURCE_S, _SINK_S = 4.0, 2.5
_BIKE_LANE_REACH_M, _BIKES_PAST_M, _WIDEST_JUNCTION_M, _MOST_BIKE_LANES = 10.0, 40.0, 80.0, 200


def _stream(place: Placement, track: np.ndarray, **fields: Any) -> Actor:
    speeds_mps, gaps_m = (place["flow_speed"],) * 2, place["source_dist_interval"]
    when: dict[str, Any] = {"appears": When.TRIGGER, "starts": When.TRIGGER}
    return Actor(track, speed_mps=speeds_mps, gaps_m=gaps_m, **when, **fields)


def path_across(
    roads: Roads, approach: int, before_m: float, after_m: float, turn: float = 0.0
) -> np.ndarray:
    across = roads.across_junction(approach, turn)
    before = roads.behind(roads.town.lanes["last_point"][approach], before_m, to_junction=True)
    return np.concatenate([before, across, roads.ahead(across[-1], after_m)])


def at_turn(place: Placement, *, arm: Arm, is_lit: bool, turns_right: bool = False) -> Script:
    """From the opposite arm for a left turn, or from the left for a right turn."""
    roads, script = place.roads, cleared(place, 10, holds=not is_lit)
    lanes, is_oncoming = roads.arm(place.entry, arm), arm == Arm.opposite
    if is_lit and is_oncoming:
        require_lights(place)
    # The leaderboard draws an oncoming lane, with a seed that is always the same.
    approach = lanes[place.point % len(lanes) if is_oncoming and not turns_right else -1]
    speed_mps, turn = place["flow_speed"], math.pi / 2 * turns_right
    before_s, after_s = (_SOURCE_S, _SINK_S) if is_oncoming else (_SOURCE_S + 1, _SINK_S + 0.5)
    path = path_across(roads, approach, before_s * speed_mps, after_s * speed_mps, turn)
    stream = _stream(place, roads.track(path), is_prefilled=not is_oncoming, fills_junctions=False)
    stream.lamps = Lamp.RIGHT * turns_right
    script.actors, script.cleared_lanes = [stream], script.cleared_lanes | roads.lanes_along(path)
    for end in path[[0, -1]]:
        script.cleared_lanes |= roads.lanes_along(np.array(roads.carriageway(end)))
    if is_oncoming:
        script.oncoming_gap_m = NEVER_M
    if is_lit:
        theirs = roads.phase_bit(roads.across_junction(approach, turn)[0])
        own = roads.phase_bit(place.entry)
        script.green_phases = theirs & ~own, theirs | own, theirs | own
    return script


def _flow(place: Placement, paths: list[np.ndarray], end_m: float, *, is_prefilled: bool) -> Script:
    roads = place.roads
    return Script(
        end_m,
        [_stream(place, roads.track(path), is_prefilled=is_prefilled) for path in paths],
        cleared_lanes=roads.lanes_along(np.concatenate(paths)),
    )


def _ends(place: Placement) -> tuple[int, int]:
    return place.snapped("start_actor_flow"), place.snapped("end_actor_flow")


def to_join(
    place: Placement, *, in_every_lane: bool = False, clears_junction: bool = True
) -> Script:
    roads, (source, sink) = place.roads, _ends(place)
    sources, sinks = (roads.carriageway(e) if in_every_lane else [e] for e in (source, sink))
    paths = [roads.between(*pair) for pair in zip(sources[::-1], sinks[::-1], strict=False)]
    script = _flow(place, paths, min(place.route_m(each, 2.5) for each in sinks), is_prefilled=True)
    script.follower_gap_m, script.room_m = NEVER_M, place.crossing_m()[0] + 1
    if clears_junction:
        for junction in set(roads.junction_of[paths[0]].tolist()) - {-1}:
            script.cleared_lanes |= roads.junction_lanes(junction)
    return script


def before_exit(place: Placement) -> Script:
    path = place.roads.between(*_ends(place))
    junctions = place.roads.junction_of[path]
    junction = next(iter(junctions[junctions >= 0].tolist()), None)
    return _flow(place, [path], place.crossing_m(junction)[1], is_prefilled=True)


def on_main_road(place: Placement, *, both_ways: bool) -> Script:
    roads, (source, sink), (entry_m, end_m) = place.roads, _ends(place), place.crossing_m()
    paths = [roads.between(source, sink)]
    if both_ways:
        paths.append(roads.between(roads.beside(sink, -1), back := roads.beside(source, -1)))
        end_m = place.route_m(back, 5.0)
    script = _flow(place, paths, end_m, is_prefilled=False)
    script.room_m, script.oncoming_gap_m = entry_m + 1, NEVER_M
    if both_ways:
        script.cleared_lanes |= roads.junction_lanes(place.junction)
        script.junction, script.holds = place.junction, True
    return script


def of_cyclists(place: Placement) -> Script:
    script = cleared(place, holds=True)
    track = bike_track(place, complex(*place["start_actor_flow"][:2]))
    script.actors = [_stream(place, track, half_size_m=CYCLIST, is_prefilled=True)]
    if place.roads.is_lit(place.junction):
        script.green_phases = 0, *(place.roads.phase_bit(place.entry),) * 2
    return script


def bike_track(place: Placement, start: complex) -> np.ndarray:
    """Along bike lanes to beyond the junction. Where they break off, it goes straight on."""
    roads, lanes = place.roads, place.roads.town.lanes
    points = np.flatnonzero(roads.town.origins["is_bike_lane"])
    distances_m = np.abs(roads.places[points] - start)
    if distances_m.min(initial=np.inf) > _BIKE_LANE_REACH_M:
        raise Skipped("no bike lane is near its start_actor_flow")
    firsts = np.unique(lanes["first_point"][roads.lane_of[points]])
    inside = roads.places[roads.junction_of == place.junction]
    point, parts = points[distances_m.argmin()], []
    for _ in range(_MOST_BIKE_LANES):
        parts.append(np.arange(point, (last := lanes["last_point"][roads.lane_of[point]]) + 1))
        path = np.concatenate(parts)
        away_m = np.abs(roads.places[path] - inside.mean()) - np.abs(inside - inside.mean()).max()
        is_past = (away_m > _BIKES_PAST_M) & (np.minimum.accumulate(away_m) < _BIKE_LANE_REACH_M)
        if is_past.any():
            path = path[: is_past.argmax()]
            break
        offsets = (roads.places[firsts] - roads.places[last]) / roads.ways[last]
        fits = (offsets.real > -1) & (offsets.real < _WIDEST_JUNCTION_M) & ~np.isin(firsts, path)
        fits &= np.abs(offsets.imag) < 1 + 0.3 * offsets.real.clip(0)
        fits &= (roads.ways[firsts] / roads.ways[last]).real > 0.8
        if not fits.any():
            break
        point = firsts[fits][np.abs(offsets[fits]).argmin()]
    if away_m.min() > _BIKE_LANE_REACH_M:
        raise Unsupported("its bike lane does not lead to the junction")
    heights = roads.town.points["z"][path]
    return track_through(roads.places[path], heights, np.full(len(path), -1), roads.ways[point])
