"""Where a scenario is triggered: its place on a route and in a town, and its parameters."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from paddock.driving.routes.matching import Way
from paddock.driving.routes.scenarios.elements import Parameters
from paddock.driving.routes.scenarios.roads import Roads
from paddock.driving.routes.scenarios.scripts import Skipped

_FARTHEST_JUNCTION_M = 10_000


@dataclass
class Placement:
    roads: Roads
    way: Way
    trigger_m: int
    point: int
    """The driving point nearest to the trigger."""
    parameters: Parameters
    """With its type's defaults."""

    def __getitem__(self, name: str) -> Any:
        if name not in self.parameters:
            raise Skipped(f"it has no <{name}>")
        return self.parameters[name]

    @property
    def side(self) -> int:
        """Its `direction`: 1 for the right, and -1 for the left."""
        if (direction := self.parameters.get("direction", "right")) == "opposite":
            raise Skipped("its direction must be left or right")
        return 1 if direction == "right" else -1

    def snapped(self, name: str) -> int:
        return self.roads.graph.snap(*self[name])

    @functools.cached_property
    def route_points(self) -> np.ndarray:
        """From the trigger on."""
        return self.way.waypoints["point"][self.trigger_m :]

    def ahead(self, length_m: float, *, to_junction: bool = False) -> np.ndarray:
        """Along the trigger's lane, whichever lane the route changes to."""
        lanes = self.roads.lanes_along(self.route_points[: int(length_m) + 10])
        return self.roads.ahead(self.point, length_m, to_junction=to_junction, by=lanes)

    @functools.cached_property
    def entry(self) -> int:
        """The first point along the trigger's lane that is in a junction."""
        if self.roads.junction_of[self.point] >= 0:
            return self.point
        last = self.roads.ahead(self.point, _FARTHEST_JUNCTION_M, to_junction=True)[-1]
        onward = self.roads.ahead(last, 2)
        if not len(inside := onward[self.roads.junction_of[onward] >= 0]):
            raise Skipped("its lane leads to no junction")
        return int(inside[0])

    @property
    def junction(self) -> int:
        return int(self.roads.junction_of[self.entry])

    def crossing_m(self, junction: int | None = None) -> tuple[int, int]:
        """Where the route next enters and leaves a junction, or this one. Else both are its end."""
        junctions = self.roads.junction_of[self.route_points]
        inside = np.append(junctions >= 0 if junction is None else junctions == junction, True)
        first = int(inside.argmax())
        last = first + int(np.append(inside[first:-1], False).argmin())
        return self.trigger_m + first, self.trigger_m + last

    def route_point(self, at_m: float) -> int:
        return int(self.route_points[min(int(at_m) - self.trigger_m, len(self.route_points) - 1)])

    def route_m(self, point: int, within_m: float) -> int:
        """Where the route next comes this near to a point, or else its end."""
        distances_m = np.abs(self.roads.places[self.route_points] - self.roads.places[point])
        return self.trigger_m + int(np.append(distances_m < within_m, True).argmax())

    def position_of(self, point: int) -> tuple[float, float]:
        return self.roads.places[point].real, self.roads.places[point].imag
