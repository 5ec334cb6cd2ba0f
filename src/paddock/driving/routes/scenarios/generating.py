"""Make new scenarios where they fit along a route."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from paddock.driving.routes.scenarios.catalogue import TYPES
from paddock.driving.routes.scenarios.elements import Scenario, Trigger, element_of
from paddock.driving.routes.scenarios.placing import script_of, trigger_m
from paddock.driving.routes.scenarios.scripts import Script, Skipped, Unsupported
from paddock.driving.routes.scenarios.spots import Corridor

LEAD_IN_M = 25
_MEETING_M = 1.0
_TRIES = 3


def along_route(
    corridor: Corridor,
    rng: np.random.Generator,
    every_m: float,
    types: Sequence[str],
    is_varied: bool,
) -> Iterator[Element]:
    """As CaRL does it: each stretch gets the first type that fits, in a random order."""
    counts: Counter[str] = Counter()
    free_m, length_m = LEAD_IN_M, len(corridor.points)
    for start_m in np.arange(0, length_m, every_m):
        for name in (types[index] for index in rng.permutation(len(types))):
            kind = TYPES[name]
            window = range(
                max(int(start_m), free_m), min(int(start_m + every_m), length_m - kind.spot.ahead_m)
            )
            found = (
                generate(corridor, rng, name, window, is_varied) if not kind.is_at_start else None
            )
            if (
                found
                and found[0].trigger
                and found[1] - trigger_m(corridor.way, found[0].trigger) < 4
            ):
                yield element_of(found[0], f"{name}_{counts[name]:02d}")
                counts[name] += 1
                free_m = found[1] + kind.spot.ahead_m
                break


def generate(
    corridor: Corridor, rng: np.random.Generator, name: str, window: range, is_varied: bool
) -> tuple[Scenario, int] | None:
    """One of this type, with the place of its trigger, which is in `window`.

    Unless it `is_varied`, its parameters are left at their defaults.
    """
    kind = TYPES[name]
    proposals = (
        [each for each in kind.spot.propose(corridor, rng) if each[0] in window] if window else []
    )
    for index in rng.permutation(len(proposals))[:_TRIES]:
        at_m, parameters = proposals[index]
        waypoint = corridor.way.waypoints[at_m]
        yaw_deg = np.degrees(np.arctan2(waypoint["sin"], waypoint["cos"]))
        trigger = Trigger(
            *(round(float(each), 1) for each in (*waypoint[["x", "y", "z"]], yaw_deg))
        )
        drawn = {key: _draw(rng, choices) for key, choices in kind.ranges.items() if is_varied}
        scenario = Scenario(name, trigger, drawn | parameters)
        try:
            script = script_of(
                corridor.roads, corridor.way, scenario, 0 if kind.is_at_start else at_m
            )
        except (Skipped, Unsupported):
            continue
        if not kind.must_meet or _meets(corridor, script):
            return scenario, at_m
    return None


def _draw(rng: np.random.Generator, choices: Any) -> Any:
    if isinstance(choices, list):
        return choices[rng.integers(len(choices))]
    if isinstance(choices[0], tuple):
        return tuple(_draw(rng, each) for each in choices)
    return int(rng.integers(choices[0], choices[1], endpoint=True))


def _meets(corridor: Corridor, script: Script) -> bool:
    route, track = (
        corridor.way.waypoints[int(script.trigger_m) : int(script.end_m)],
        script.actors[0].track,
    )
    apart_m = np.hypot(route["x"][:, None] - track["x"], route["y"][:, None] - track["y"])
    return bool(apart_m.min(initial=np.inf) < _MEETING_M)
