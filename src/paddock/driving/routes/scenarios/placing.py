"""Place a route file's scenarios, and skip those that the leaderboard skips."""

import difflib
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np

from paddock.driving.routes.files import Route
from paddock.driving.routes.matching import Way
from paddock.driving.routes.scenarios.catalogue import TYPES
from paddock.driving.routes.scenarios.elements import Scenario, Trigger, read_scenario
from paddock.driving.routes.scenarios.placement import Placement
from paddock.driving.routes.scenarios.roads import Roads
from paddock.driving.routes.scenarios.scripts import Script, Skipped, Unsupported

_REACH_M, _MOST_YAW_DEG = 2.0, 10.0
_MOST_ACTORS = 400


@dataclass
class Placer:
    """It counts the scenarios that do not run, by their type and the reason."""

    roads: Roads
    runnable: Collection[str] = tuple(TYPES)
    excluded: Collection[str] = ()
    left_out: dict[str, Counter[str]] = field(
        default_factory=lambda: {key: Counter() for key in ("skipped", "unsupported", "excluded")}
    )

    route_ids: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    """Where those are."""

    def place_all(self, way: Way, route: Route) -> list[Script]:
        """In the order of their triggers."""
        scripts = []
        for scenario in map(read_scenario, route.scenarios):
            is_excluded = scenario.type in self.excluded
            try:
                script = self._place(way, scenario)
            except Skipped as reason:
                self._leave_out("skipped", f"{scenario.type} ({reason})", route)
                continue
            except Unsupported as reason:
                if not is_excluded:
                    self._leave_out("unsupported", f"{scenario.type} ({reason})", route)
                    continue
            if is_excluded:
                self._leave_out("excluded", scenario.type, route)
            else:
                scripts.append(script)
        return sorted(scripts, key=lambda each: each.trigger_m)

    def _leave_out(self, why: str, kind: str, route: Route) -> None:
        self.left_out[why][kind] += 1
        self.route_ids[kind].append(route.id)

    def _place(self, way: Way, scenario: Scenario) -> Script:
        if scenario.trigger is None:
            raise Skipped("it has no <trigger_point>")
        at_m = trigger_m(way, scenario.trigger)
        if scenario.type not in TYPES:
            like = difflib.get_close_matches(scenario.type, TYPES, n=1, cutoff=0.85)
            raise Unsupported(
                "paddock does not know this type" + "".join(f", only {e}" for e in like)
            )
        script = script_of(self.roads, way, scenario, at_m)
        if scenario.type not in self.runnable:
            raise Unsupported("it runs only in the embedded simulator")
        return script


def trigger_m(way: Way, trigger: Trigger) -> int:
    """It fires where the route first comes near, whichever way that heads there."""
    given = way.positions
    apart_m = np.hypot(given["x"] - trigger.x, given["y"] - trigger.y)
    above_m = np.nan_to_num(trigger.z - given["z"])
    askew_deg = np.abs(np.nan_to_num((given["yaw_deg"] - trigger.yaw + 180) % 360 - 180))
    if not ((apart_m < _REACH_M) & (askew_deg < _MOST_YAW_DEG) & (above_m < _REACH_M)).any():
        raise Skipped("its trigger is not on the route")
    if not (is_near := np.hypot(apart_m, above_m) < _REACH_M).any():
        raise Skipped("its trigger is too far above or below the route to fire")
    return min(int(way.positions_m[is_near.argmax()]), len(way.waypoints) - 1)


def script_of(roads: Roads, way: Way, scenario: Scenario, at_m: int) -> Script:
    assert scenario.trigger
    kind, point = TYPES[scenario.type], roads.graph.snap(*scenario.trigger[:3])
    script = kind.script(
        Placement(roads, way, at_m, point, {**kind.defaults, **scenario.parameters})
    )
    if sum(actor.most_at_once for actor in script.actors) > _MOST_ACTORS:
        raise Unsupported(f"it needs more than {_MOST_ACTORS} actors at once")
    script.type, script.trigger_m = list(TYPES).index(scenario.type), at_m
    script.has_timeout = kind.has_timeout
    return script
