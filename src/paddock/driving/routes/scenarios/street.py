"""Scripts along a street: cars that cut in, brake or must be let past, and debris."""

from collections.abc import Callable

import numpy as np

from paddock.driving.routes.course import Lamp, When
from paddock.driving.routes.scenarios.placement import Placement
from paddock.driving.routes.scenarios.scripts import (
    AT_ONCE_MPS2,
    Actor,
    Script,
    Skipped,
    Unsupported,
)

# The leaderboard leaves these to CARLA's controller and physics.
_PULL_OUT_M, _PULL_OUT_MPS2 = 9.0, 2.0
_PAST_M = 100
_NEAR_JUNCTION_M = 30


def _change(
    before_m: float, after_m: float, at_m: float, length_m: float
) -> Callable[[np.ndarray], np.ndarray]:
    """The offsets of a lane change."""

    def offsets_m(along_m: np.ndarray) -> np.ndarray:
        share = ((along_m - at_m) / length_m).clip(0, 1)
        return before_m + (after_m - before_m) * share**2 * (3 - 2 * share)

    return offsets_m


def _parked(place: Placement, point: int) -> Actor:
    roads = place.roads
    return Actor(roads.spot(point, roads.right_m(point, roads.beside(point, place.side))))


def _from_parking(place: Placement, places_m: list[float], mover: int, drive_m: float) -> Script:
    roads, points = place.roads, [place.ahead(each)[-1] for each in places_m]
    actors, point = [_parked(place, each) for each in points], points[mover]
    right_m = roads.right_m(point, roads.beside(point, place.side))
    actors[mover] = Actor(
        roads.track(roads.ahead(point, drive_m), _change(right_m, 0, 0, _PULL_OUT_M)),
        starts=When.CUE,
        acceleration_mps2=_PULL_OUT_MPS2,
        ends_scenario=True,
    )
    end_m = place.trigger_m + places_m[mover] + drive_m + _PAST_M
    return Script(end_m, actors, cue_point=place.position_of(point))


def parking_cut_in(place: Placement) -> Script:
    script = _from_parking(place, [28, 35], 1, 30)
    script.actors[1].speed_mps = (20 / 3.6,) * 2
    script.cue_s, script.cue_m, script.room_m = 2.35, 10, place.trigger_m + 45
    return script


def static_cut_in(place: Placement) -> Script:
    distance_m = place["distance"]
    script = _from_parking(place, [distance_m + 11 * car for car in range(6)], 2, 70)
    mover = script.actors[2]
    # It must get going even if the ego stands.
    mover.speed_mps, mover.ego_share = (0.5, 0.5), 1.0
    mover.later_m, mover.later_mps = _PULL_OUT_M, 60 / 3.6
    script.cue_s, script.cue_m, script.lasts_s = 2.7, 15, 30
    script.room_m = place.trigger_m + distance_m + 66
    return script


def highway_cut_in(place: Placement) -> Script:
    roads, start = place.roads, place.snapped("other_actor_location")
    path = roads.ahead(start, 2000)
    is_inside = roads.junction_of[path] >= 0
    if not (is_out := ~is_inside & np.maximum.accumulate(is_inside)).any():
        raise Skipped("its other_actor_location leads through no junction")
    ramp, merged = path[: is_out.argmax() + 1], path[is_out.argmax()]
    later_m, speed_mps = len(roads.track(ramp)) + 4, 0.8 * roads.limit_mps(merged)
    whole = np.append(ramp, roads.ahead(merged, 5 + 5.3 * speed_mps))
    left_m = roads.right_m(merged, roads.beside(merged, -1))
    exit_m = place.crossing_m()[1]
    car = Actor(
        roads.track(whole, _change(0, left_m, later_m + 0.3 * speed_mps, 2 * speed_mps)),
        appears=When.TRIGGER,
        starts=When.TRIGGER,
        later_m=later_m,
        later_mps=0.5,
        later_share=0.8,
        paced_to_m=exit_m,
        ends_scenario=True,
    )
    lanes = roads.lanes_along(ramp[:-1]) | roads.junction_lanes(roads.junction_of[ramp[-2]])
    return Script(exit_m + 3 * _PAST_M, [car], cleared_lanes=lanes, room_m=exit_m + 50)


def parking_exit(place: Placement) -> Script:
    if place.trigger_m > 5:
        raise Unsupported("it is not at the start of its route")
    roads, front_m, limit_mps = (
        place.roads,
        place["front_vehicle_distance"],
        place.roads.limit_mps(place.point),
    )
    ends = place.ahead(front_m)[-1], roads.behind(place.point, place["behind_vehicle_distance"])[0]
    beside = Actor(
        roads.track(place.ahead(60)),
        starts=When.TRIGGER,
        speed_mps=(limit_mps, limit_mps),
        acceleration_mps2=_PULL_OUT_MPS2,
        brakes_within=(8, 1.0),
    )
    return Script(
        place.trigger_m + front_m + 15,
        [*(_parked(place, point) for point in ends), beside],
        start_right_m=roads.right_m(place.point, roads.beside(place.point, place.side)),
        follower_gap_m=place["flow_distance"],
    )


def emergency_vehicle(place: Placement) -> Script:
    roads = place.roads
    path = np.append(roads.behind(place.point, place["distance"]), place.ahead(600))
    vehicle = Actor(
        roads.track(path),
        lamps=Lamp.EMERGENCY,
        appears=When.TRIGGER,
        starts=When.TRIGGER,
        speed_mps=(25, 25),
        ego_share=1.0,
        brakes_within=(10, 0.15),
        braking_mps2=AT_ONCE_MPS2,
        ends_scenario=True,
    )
    # It is judged before the route ends, at the latest.
    end_m = min(place.trigger_m + 600, len(place.way.waypoints) - 8)
    return Script(
        end_m,
        [vehicle],
        cue_is_first_actor=True,
        cue_m=50,
        lasts_s=10,
        must_yield=True,
        empties_lane=True,
    )


def hard_brake(place: Placement) -> Script:
    is_clear = place.crossing_m()[0] - place.trigger_m > _NEAR_JUNCTION_M
    return Script(place.trigger_m + 3 * _PAST_M, lasts_s=10, stops_ahead=is_clear)


def debris(place: Placement) -> Script:
    entry_m = place.crossing_m()[0]
    places_m = tuple(min(place.trigger_m + each, entry_m) for each in (14, 48, 74))
    return Script(place.trigger_m + 110, debris_m=places_m)


def nothing(place: Placement, length_m: float) -> Script:
    return Script(place.trigger_m + length_m)
