"""Show CARLA's traffic lights on the lanes that paddock's own map says they guard."""

from collections.abc import Sequence

import numpy as np

from paddock.driving.maps.town import Town
from paddock.driving.task.state import Light

# The map reader moves a stop line up to 20 m, to the junction's edge.
_REACH_M, _SAME_WAY_COS, _SIDEWAYS_COST = 25.0, 0.7, 5.0


class Lights:
    def __init__(
        self, lanes: Sequence[Sequence[Sequence[float]]], town: Town, records: np.ndarray
    ) -> None:
        """`lanes` has the `readings.lanes_of` each light. `records` name their own lanes.

        A lane for which CARLA has no light stays green.
        """
        self._records, self._count = records, len(lanes)
        spots = [(index, pose) for index, poses in enumerate(lanes) for pose in poses]
        places = np.array([complex(x, y) for _, (x, y, _) in spots])
        ways = np.exp(1j * np.radians([yaw_deg for _, (_, _, yaw_deg) in spots]))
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
        if self._count and not len(self._owners):
            return f"paddock's file of the town has none of CARLA's {self._count} lights"
        return None

    def show(self, states: Sequence[Sequence[float]]) -> None:
        """It takes the `readings.state_of` each light."""
        shown = np.array([*states, (Light.GREEN, 0.0)])[self._owners]
        self._records["state"], self._records["yellow_left_s"] = shown.T
