"""Scripts in which the ego must leave its lane, or the middle of it, to get past."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from paddock.driving.maps.town import Surface
from paddock.driving.routes.course import NEVER_M, SECOND_PHASE_S, Kind, Lamp, When
from paddock.driving.routes.scenarios.scripts import CAR, CYCLIST, Actor, Script
from paddock.driving.routes.scenarios.site import Site

_CONE, _SIGN, _TRAILER = (0.2, 0.2), (0.3, 0.5), (1.19, 1.44)
_DOOR, _PARKED_CAR = (0.3, 0.5), (2.35, 1.0)
_PAST_M = 50
_FROM_REST_MPS2 = 3.0


class Piece(NamedTuple):
    """Of an obstacle. It is `share` of the lane's half width plus `aside_m` towards its side."""

    ahead_m: float
    share: float
    half_size_m: tuple[float, float] = CAR
    lamps: int = 0
    aside_m: float = 0.0


ACCIDENT = Piece(0, 0.6, lamps=Lamp.EMERGENCY), Piece(10, 0.6), Piece(16, 0.6)
PARKED_CAR = (Piece(0, 0.7, lamps=Lamp.LEFT | Lamp.RIGHT),)
ROAD_WORKS = (
    Piece(-5, 0.0, _TRAILER),
    *(Piece(ahead_m, -0.85, _CONE) for ahead_m in (2, 4, 6, 8)),
    *(Piece(8, -0.85, _CONE, aside_m=aside_m) for aside_m in (1, 2, 3)),
)


def in_lane(site: Site, pieces: Sequence[Piece], *, two_ways: bool) -> Script:
    roads, is_works = site.roads, pieces is ROAD_WORKS
    distance_m, actors = site["distance"], [_sign(site)]
    for piece in pieces:
        point = site.ahead(max(distance_m + piece.ahead_m, 0), to_junction=not is_works)[-1]
        right_m = site.side * (piece.share * roads.half_width_m(point) + piece.aside_m)
        kind = Kind.VEHICLE if piece.half_size_m == CAR else Kind.STATIC
        actors.append(Actor(roads.spot(point, right_m), kind, piece.half_size_m, piece.lamps))
    middle_m = distance_m + (pieces[len(pieces) // 2].ahead_m if not is_works else 0)
    middle = site.ahead(middle_m, to_junction=not is_works)[-1]
    last_m = site.trigger_m + distance_m + pieces[-1].ahead_m
    script = Script(last_m + _PAST_M, actors, room_m=last_m + 20, empties_lane=is_works)
    script.cue_point, script.cue_m = site.place_of(middle), 30 if is_works else 50
    return _with_second_phase(site, script, roads.beside(middle, -1) if two_ways else None)


def _sign(site: Site) -> Actor:
    """Off the road at the trigger."""
    roads = site.roads
    lanes = roads.outwards(site.point, site.side)
    is_road = np.append(roads.town.points["surface"][lanes] <= Surface.PARKING, False)
    last = lanes[is_road.argmin() - 1]
    right_m = roads.right_m(site.point, last) + site.side * (roads.half_width_m(last) + 1.5)
    return Actor(roads.spot(site.point, right_m), Kind.STATIC, _SIGN)


def _with_second_phase(site: Site, script: Script, beside: int | None) -> Script:
    """A stream in the lane of the point `beside`, or without one a limit on all traffic."""
    script.has_second_phase = True
    if beside is None:
        script.top_mps = site["speed"] / 3.6
        return script
    roads, limit_mps = site.roads, site.roads.limit_mps(site.point)
    reach_m = 30 + 1.5 * 3.6 * limit_mps
    path = [walk(beside, reach_m, to_junction=True) for walk in (roads.behind, roads.ahead)]
    stream = Actor(
        roads.track(np.concatenate(path)),
        appears=When.CUE,
        appears_s=SECOND_PHASE_S,
        starts=When.CUE,
        speed_mps=(limit_mps, limit_mps),
        acceleration_mps2=_FROM_REST_MPS2,
        brakes_within=(10, 1.6),
        gaps_m=site["frequency"],
    )
    script.actors.append(stream)
    script.oncoming_gap_m, script.opens_oncoming = NEVER_M, True
    return script


def cyclists(site: Site, *, two_ways: bool) -> Script:
    roads, ride_m, actors = site.roads, site["bicycle_drive_distance"], []
    for ahead_m in (0, 9):
        point = site.ahead(site["distance"] + ahead_m, to_junction=True)[-1]
        track = roads.track(roads.ahead(point, ride_m), 0.55 * roads.half_width_m(point))
        speeds_mps = (site["bicycle_speed"] / 3.6,) * 2
        actors.append(
            Actor(track, half_size_m=CYCLIST, starts=When.TRIGGER, speed_mps=speeds_mps, stays=True)
        )
    last_m = site.trigger_m + site["distance"] + 9 + ride_m
    script = Script(last_m + _PAST_M, actors, room_m=last_m + 20, cue_is_first_actor=True, cue_m=50)
    if not two_ways:
        return _with_second_phase(site, script, None)
    script.has_second_phase = script.opens_oncoming = script.leaves_oncoming_open = True
    script.oncoming_gap_m = float(np.min(site["frequency"]))
    return script


def opening_door(site: Site) -> Script:
    roads, side, distance_m = site.roads, site.side, site["distance"]
    point = site.ahead(distance_m, to_junction=True)[-1]
    parking = roads.beside(point, side)
    inwards_m = (2 * roads.half_width_m(parking) - _PARKED_CAR[1]) / 4
    right_m = roads.right_m(point, parking) - side * inwards_m
    door_m = right_m - side * (_PARKED_CAR[1] + _DOOR[1])
    car = Actor(roads.spot(point, right_m), half_size_m=_PARKED_CAR)
    door = Actor(roads.spot(point, door_m, 0.6), half_size_m=_DOOR, appears=When.CUE)
    at_m = site.trigger_m + distance_m
    script = Script(at_m + _PAST_M, [car, door], room_m=at_m + 20, stops_behind=True)
    script.cue_point, script.cue_s, script.cue_m = site.place_of(point), 3, 10
    # The leaderboard takes the lane to the left of the parked car, which is mostly the ego's own.
    return _with_second_phase(site, script, roads.beside(parking, -1))


def invading_oncoming(site: Site) -> Script:
    roads, length_m = site.roads, site["distance"] + 30
    source, sink = (roads.beside(point, -1) for point in (site.ahead(length_m)[-1], site.point))
    path, half_m, limit_mps = (
        roads.between(source, sink),
        roads.half_width_m(sink),
        roads.limit_mps(sink),
    )
    stream = Actor(
        roads.track(path, -(half_m - 0.7 + site["offset"])),
        appears=When.TRIGGER,
        starts=When.TRIGGER,
        speed_mps=(limit_mps, limit_mps),
        acceleration_mps2=_FROM_REST_MPS2,
        gaps_m=(40, 40),
    )
    cones = [
        Actor(
            roads.spot(roads.ahead(source, 15 + at_m)[-1], 0.8 * half_m),
            Kind.STATIC,
            _CONE,
            appears=When.TRIGGER,
        )
        for at_m in np.arange(0, site["distance"] / 2, 5)
    ]
    return Script(
        site.trigger_m + length_m,
        [stream, *cones],
        cleared_lanes=roads.lanes_along(path),
        empties_lane=True,
        oncoming_gap_m=NEVER_M,
    )
