"""Scripts in which the ego must leave its lane, or the middle of it, to get past."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from paddock.driving.maps.town import Surface
from paddock.driving.routes.course import NEVER_M, SECOND_PHASE_S, Kind, Lamp, When
from paddock.driving.routes.scenarios.placement import Placement
from paddock.driving.routes.scenarios.scripts import (
    CAR,
    CYCLIST,
    PARKED_CAR,
    Actor,
    Script,
    Skipped,
)

_CONE, _SIGN, _TRAILER, _DOOR = (0.2, 0.2), (0.3, 0.5), (1.19, 1.44), (0.3, 0.5)
_PAST_M = 50
_FROM_REST_MPS2 = 3.0


class Piece(NamedTuple):
    """Of an obstacle. It is `share` of the lane's half width plus `aside_m` towards its side."""

    ahead_m: float
    share: float
    kind: Kind = Kind.VEHICLE
    half_size_m: tuple[float, float] = CAR
    lamps: int = 0
    aside_m: float = 0.0


class Obstacle(NamedTuple):
    pieces: Sequence[Piece]
    cue_m: float = 50
    cue_ahead_m: float = 0
    """Its second phase follows the ego's coming within `cue_m` of this point."""
    stops_at_junction: bool = True
    empties_lane: bool = False


ACCIDENT = Obstacle([Piece(0, 0.6, lamps=Lamp.EMERGENCY), Piece(10, 0.6), Piece(16, 0.6)], 50, 10)
BROKEN_DOWN_CAR = Obstacle([Piece(0, 0.7, lamps=Lamp.LEFT | Lamp.RIGHT)])
ROAD_WORKS = Obstacle(
    [
        Piece(-5, 0.0, Kind.STATIC, _TRAILER),
        *(Piece(ahead_m, -0.85, Kind.STATIC, _CONE) for ahead_m in (2, 4, 6, 8)),
        *(Piece(8, -0.85, Kind.STATIC, _CONE, aside_m=aside_m) for aside_m in (1, 2, 3)),
    ],
    cue_m=30,
    stops_at_junction=False,
    empties_lane=True,
)


def in_lane(place: Placement, obstacle: Obstacle, *, two_ways: bool) -> Script:
    roads, distance_m, actors = place.roads, place["distance"], [_sign(place)]
    last_m = obstacle.pieces[-1].ahead_m
    if obstacle.stops_at_junction:
        distance_m = _before_junction_m(place, last_m)
    for piece in obstacle.pieces:
        point = place.ahead(max(distance_m + piece.ahead_m, 0))[-1]
        right_m = place.side * (piece.share * roads.half_width_m(point) + piece.aside_m)
        actors.append(Actor(roads.spot(point, right_m), piece.kind, piece.half_size_m, piece.lamps))
    middle = place.ahead(distance_m + obstacle.cue_ahead_m)[-1]
    last_m += place.trigger_m + distance_m
    script = Script(
        last_m + _PAST_M, actors, room_m=last_m + 20, empties_lane=obstacle.empties_lane
    )
    script.cue_point, script.cue_m = place.position_of(middle), obstacle.cue_m
    return _with_second_phase(place, script, roads.beside(middle, -1) if two_ways else None)


def _before_junction_m(place: Placement, length_m: float = 0) -> float:
    """Its `distance`, cut short at a junction. Vehicles that follow within `length_m` must fit."""
    wanted_m = place["distance"] + length_m
    free_m = len(place.roads.track(place.ahead(wanted_m, to_junction=True))) - 1
    if free_m >= wanted_m - 1:
        return place["distance"]
    if length_m:  # The leaderboard spawns them on one another, and fails.
        raise Skipped("a junction leaves no room for its vehicles")
    return max(free_m - 1, 0)


def _sign(place: Placement) -> Actor:
    """Off the road at the trigger."""
    roads = place.roads
    lanes = roads.outwards(place.point, place.side)
    is_road = np.append(roads.town.points["surface"][lanes] <= Surface.PARKING, False)
    last = lanes[is_road.argmin() - 1]
    right_m = roads.right_m(place.point, last) + place.side * (roads.half_width_m(last) + 1.5)
    return Actor(roads.spot(place.point, right_m), Kind.STATIC, _SIGN)


def _with_second_phase(place: Placement, script: Script, beside: int | None) -> Script:
    """A stream in the lane of the point `beside`, or without one a limit on all traffic."""
    script.has_second_phase = True
    if beside is None:
        script.top_mps = place["speed"] / 3.6
        return script
    roads, limit_mps = place.roads, place.roads.limit_mps(place.point)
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
        gaps_m=place["frequency"],
    )
    script.actors.append(stream)
    script.oncoming_gap_m, script.opens_oncoming = NEVER_M, True
    return script


def cyclists(place: Placement, *, two_ways: bool) -> Script:
    roads, ride_m, actors = place.roads, place["bicycle_drive_distance"], []
    distance_m = _before_junction_m(place, 9)
    for ahead_m in (0, 9):
        point = place.ahead(distance_m + ahead_m)[-1]
        track = roads.track(roads.ahead(point, ride_m), 0.55 * roads.half_width_m(point))
        speeds_mps = (place["bicycle_speed"] / 3.6,) * 2
        actors.append(
            Actor(track, half_size_m=CYCLIST, starts=When.TRIGGER, speed_mps=speeds_mps, stays=True)
        )
    last_m = place.trigger_m + distance_m + 9 + ride_m
    script = Script(last_m + _PAST_M, actors, room_m=last_m + 20, cue_is_first_actor=True, cue_m=50)
    if not two_ways:
        return _with_second_phase(place, script, None)
    script.has_second_phase = script.opens_oncoming = script.leaves_oncoming_open = True
    script.oncoming_gap_m = float(np.min(place["frequency"]))
    return script


def opening_door(place: Placement) -> Script:
    roads, side, distance_m = place.roads, place.side, _before_junction_m(place)
    point = place.ahead(distance_m)[-1]
    parking = roads.beside(point, side)
    inwards_m = (2 * roads.half_width_m(parking) - PARKED_CAR[1]) / 4
    right_m = roads.right_m(point, parking) - side * inwards_m
    door_m = right_m - side * (PARKED_CAR[1] + _DOOR[1])
    car = Actor(roads.spot(point, right_m), half_size_m=PARKED_CAR)
    door = Actor(roads.spot(point, door_m, 0.6), half_size_m=_DOOR, appears=When.CUE)
    at_m = place.trigger_m + distance_m
    script = Script(at_m + _PAST_M, [car, door], room_m=at_m + 20, stops_behind=True)
    script.cue_point, script.cue_s, script.cue_m = place.position_of(point), 3, 10
    # The leaderboard takes the lane to the left of the parked car, which is mostly the ego's own.
    return _with_second_phase(place, script, roads.beside(parking, -1))


def invading_oncoming(place: Placement) -> Script:
    roads, length_m = place.roads, place["distance"] + 30
    source, sink = (roads.beside(point, -1) for point in (place.ahead(length_m)[-1], place.point))
    path, half_m, limit_mps = (
        roads.between(source, sink),
        roads.half_width_m(sink),
        roads.limit_mps(sink),
    )
    stream = Actor(
        roads.track(path, -(half_m - 0.7 + place["offset"])),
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
        for at_m in np.arange(0, place["distance"] / 2, 5)
    ]
    return Script(
        place.trigger_m + length_m,
        [stream, *cones],
        cleared_lanes=roads.lanes_along(path),
        empties_lane=True,
        oncoming_gap_m=NEVER_M,
    )
