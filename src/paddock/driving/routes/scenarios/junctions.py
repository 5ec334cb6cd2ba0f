"""Scripts at a junction: forced lights, a blocked exit, and a vehicle that does not give way."""

import dataclasses

import numpy as np

from paddock.driving.routes.course import Lamp, When
from paddock.driving.routes.scenarios.placement import Placement
from paddock.driving.routes.scenarios.roads import Arm
from paddock.driving.routes.scenarios.scripts import RELEASED, Actor, Script, Skipped

_RIVAL_MPS = 60 / 3.6


def through(place: Placement, past_m: float = 0.0) -> Script:
    """Nothing happens until the ego has crossed the junction."""
    return Script(place.crossing_m()[1] + past_m)


def cleared(place: Placement, past_m: float = 0.0, *, holds: bool = False) -> Script:
    """No background is in the junction, or between the ego and it."""
    entry_m, exit_m = place.crossing_m()
    return Script(
        exit_m + past_m,
        junction=place.junction,
        cleared_lanes=place.roads.junction_lanes(place.junction),
        room_m=entry_m + 1,
        holds=holds,
    )


def require_lights(place: Placement) -> None:
    if not place.roads.is_lit(place.junction):
        raise Skipped("its junction has no lights")


def forced_lights(place: Placement, stages: tuple[bool | None, ...], past_m: float) -> Script:
    """In each stage the ego's light is green or red and all others red, or None releases them."""
    require_lights(place)
    own = place.roads.phase_bit(place.entry)
    first, second, rest = (RELEASED if each is None else own * each for each in stages)
    script = through(place, past_m)
    return dataclasses.replace(script, junction=place.junction, green_phases=(first, second, rest))


def blocked_exit(place: Placement) -> Script:
    script = cleared(place, 50, holds=True)
    exit_m = place.crossing_m()[1]
    point = place.route_point(exit_m + 5)
    script.actors = [Actor(place.roads.spot(point), appears=When.TRIGGER)]
    script.cue_point, script.cue_m, script.lasts_s = place.position_of(point), 13, 10
    script.room_m = exit_m + 20
    return script


def crossing_rival(place: Placement, *, is_lit: bool) -> Script:
    """An emergency vehicle goes straight across, timed to meet the ego."""
    roads, script = place.roads, cleared(place, 40, holds=not is_lit)
    approach = roads.arm(place.entry, Arm[place["direction"]])[0]
    end = roads.town.lanes["last_point"][approach]
    across = roads.across_junction(approach)
    path = np.concatenate(
        [roads.behind(end, 30, to_junction=True), across, roads.ahead(across[-1], 10)]
    )
    script.actors = [
        Actor(
            roads.track(path),
            lamps=Lamp.EMERGENCY,
            appears=When.TRIGGER,
            starts=When.CUE,
            speed_mps=(_RIVAL_MPS, _RIVAL_MPS),
        )
    ]
    # Where the two lanes' lines cross. Those of opposite lanes hardly do.
    own, other = roads.ways[place.entry], roads.ways[end]
    apart, sine = (roads.places[end] - roads.places[place.entry]) / other, (own / other).imag
    ahead_m = apart.imag / sine if abs(sine) > 0.3 else abs(apart) / 2
    meeting = roads.places[place.entry] + own * ahead_m
    script.cue_point, script.cue_s, script.cue_m = (meeting.real, meeting.imag), 2.2, 12
    script.cleared_lanes |= roads.lanes_along(path)
    if is_lit:
        script.green_phases = (roads.phase_bit(place.entry),) * 3
    return script
