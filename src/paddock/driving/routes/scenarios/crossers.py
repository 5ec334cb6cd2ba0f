"""Scripts in which someone crosses the road, timed to meet the ego."""

import cmath
import math

from paddock.driving.routes.course import Kind, When
from paddock.driving.routes.scenarios.placement import Placement
from paddock.driving.routes.scenarios.scripts import (
    CYCLIST,
    PARKED_CAR,
    WALKER,
    Actor,
    Script,
    Skipped,
)

_VENDING_MACHINE = 0.55, 0.45
# The walker has left the road long before the ego is this far past.
_PAST_M = 60


def _crosser(
    place: Placement, point: int, start: complex, travel: complex, speed_mps: float
) -> Actor:
    track, speeds_mps = place.roads.crossing(point, start, travel), (speed_mps, speed_mps)
    return Actor(
        track, Kind.WALKER, WALKER, appears=When.TRIGGER, starts=When.CUE, speed_mps=speeds_mps
    )


def _cued(place: Placement, point: int, at_m: float, actors: list[Actor], cue_s: float) -> Script:
    """It ends when the one crosser is across."""
    actors[0].ends_scenario = True
    return Script(at_m + _PAST_M, actors, cue_point=place.position_of(point), cue_s=cue_s, cue_m=6)


def from_cover(place: Placement, *, behind_car: bool) -> Script:
    roads, side, distance_m = place.roads, place.side, place["distance"]
    point, angle_deg = place.ahead(distance_m)[-1], place["crossing_angle"]
    if behind_car:
        right_m, travel_m = side * 2 * roads.half_width_m(point), 8.0
        blocker = Actor(roads.spot(point, right_m), half_size_m=PARKED_CAR)
    else:
        right_m = roads.pavement_m(point, side)
        is_car, travel_m = place["blocker_model"].startswith("vehicle."), 2 * abs(right_m)
        size_m, spot = PARKED_CAR if is_car else _VENDING_MACHINE, roads.spot(point, right_m)
        if not is_car:  # The leaderboard turns a prop across the road, and a policy sees that.
            spot["cos"], spot["sin"] = -side * spot["sin"], side * spot["cos"]
        blocker = Actor(spot, Kind.STATIC, size_m)
    start = complex(blocker.half_size_m[0] + 0.5, right_m)
    travel = cmath.rect(travel_m, -side * math.radians(90 - angle_deg))
    walker, at_m = _crosser(place, point, start, travel, 2.0), place.trigger_m + distance_m
    cue_s = (2.15 if behind_car else 2.1) + 0.1 * (abs(angle_deg) // 5)
    script = _cued(place, point, at_m, [walker, blocker], cue_s)
    script.cue_point = place.position_of(roads.ahead(point, start.real)[-1])
    script.room_m, script.stops_oncoming = at_m + (15 if behind_car else 10), not behind_car
    return script


def past_junction(place: Placement, *, is_cyclist: bool) -> Script:
    roads, (entry_m, exit_m) = place.roads, place.crossing_m()
    if entry_m == exit_m:
        raise Skipped("its route crosses no junction")
    at_m = exit_m + (11 if is_cyclist else 1)
    point = place.route_point(at_m)
    start_m, end_m = roads.pavement_m(point, 1), roads.pavement_m(point, -1)
    if is_cyclist:
        end_m = -start_m
    elif (roads.ways[point] / roads.ways[place.point]).imag > 0:  # The outer side of a right turn.
        start_m, end_m = end_m, start_m
    crosser = _crosser(place, point, 1j * start_m, 1j * (end_m - start_m), 1.8)
    if is_cyclist:
        crosser.kind, crosser.half_size_m = Kind.VEHICLE, CYCLIST
    script = _cued(place, point, at_m, [crosser], 1.8 if is_cyclist else 2.2)
    script.stops_oncoming = True
    return script


def before_junction(place: Placement) -> Script:
    roads = place.roads
    point = roads.behind(place.entry, 1)[0]
    pavement_m, walkers = roads.pavement_m(point, 1), []
    for ahead_m, aside_m in ((0.4, 1.5), (1.0, 2.5), (1.6, 0.5)):
        right_m = pavement_m + aside_m
        walker = _crosser(place, point, complex(ahead_m, right_m), -2.3j * right_m, 0.0)
        walker.starts_s, walker.speed_mps = (0.0, 1.5), (1.3, 2.0)
        walkers.append(walker)
    entry_m = place.crossing_m()[0]
    return Script(
        entry_m + _PAST_M,
        walkers,
        cue_point=place.position_of(point),
        cue_s=3.5,
        cue_m=12,
        room_m=entry_m + 1,
    )
