"""Read CARLA's traffic lights for the lanes that paddock's own map says they guard."""

from typing import Any

import carla
import numpy as np

from paddock.driving.maps.town import Town
from paddock.driving.task.state import Light

_STATES = {carla.TrafficLightState.Red: Light.RED, carla.TrafficLightState.Yellow: Light.YELLOW}
# The map reader moves a stop line up to 20 m, to the junction's edge.
_REACH_M, _SAME_WAY_COS, _SIDEWAYS_COST = 25.0, 0.7, 5.0


class Lights:
    def __init__(self, world: Any, town: Town, records: np.ndarray) -> None:
        """`records` name their lanes. A lane for which CARLA has no light stays green."""
        self._records = records
        self._actors = list(world.get_actors().filter("traffic.traffic_light"))
        spots = [
            (index, waypoint.transform)
            for index, actor in enumerate(self._actors)
            for waypoint in filter(None, actor.get_affected_lane_waypoints())
        ]
        places = np.array([complex(each.location.x, each.location.y) for _, each in spots])
        ways = np.exp(1j * np.radians([each.rotation.yaw for _, each in spots]))
        self._owners = np.full(len(records), -1)
        for row, start in enumerate(town.points[town.lanes["first_point"][records["lane"]]]):
            way = complex(start["cos"], start["sin"])
            offsets = (places - complex(start["x"], start["y"])) / way
            costs_m = np.abs(offsets.real) + _SIDEWAYS_COST * np.abs(offsets.imag)
            costs_m[(ways / way).real < _SAME_WAY_COS] = np.inf
            if costs_m.min(initial=np.inf) < _REACH_M:
                self._owners[row] = spots[costs_m.argmin()][0]

    @property
    def disagreement(self) -> str | None:
        if unmatched := int((self._owners < 0).sum()):
            return f"CARLA has no light for {unmatched} of {len(self._owners)} guarded lanes"
        if self._actors and not len(self._owners):
            return f"paddock's file of the town has none of CARLA's {len(self._actors)} lights"
        return None

    def read(self) -> None:
        """From the client's copy of the latest frame, with no call to the server."""
        states = [_STATES.get(each.get_state(), Light.GREEN) for each in self._actors]
        left_s = [
            each.get_yellow_time() - each.get_elapsed_time() if state == Light.YELLOW else 0.0
            for each, state in zip(self._actors, states, strict=True)
        ]
        self._records["state"] = np.array([*states, Light.GREEN])[self._owners]
        self._records["yellow_left_s"] = np.array([*left_s, 0.0])[self._owners]
