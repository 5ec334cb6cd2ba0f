"""A town's dense routes as flat arrays, which kernels read."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from paddock.driving.maps.town import record

# Exactly one metre apart, so a waypoint's place in its route is also its distance along it.
WAYPOINT = record(
    x="f4",
    y="f4",
    z="f4",
    cos="f4",
    sin="f4",
    point="i4",  # The town's nearest point on the lane that the route takes.
    merge_in_m="i1",  # To the end of a lane change that is under way or near; otherwise 0.
    command="i1",
)
# Where a route enters a lane. Each route's gates end in one that is never reached.
GATE = record(lane="i4", at_m="f4")
ROUTE = record(
    first_waypoint="i8", length_m="i4", first_stop_line="i4", first_entry="i4", first_scenario="i4"
)


class Script(IntEnum):
    """The scenarios that the embedded simulator runs, by their type in route files."""

    ControlLoss = 0
    HardBreakRoute = 1
    DynamicObjectCrossing = 2
    VehicleTurningRoute = 3
    SignalizedJunctionLeftTurn = 4
    SignalizedJunctionRightTurn = 5
    OppositeVehicleRunningRedLight = 6


SCRIPTS_WITHOUT_DRIVERS = (Script.ControlLoss, Script.DynamicObjectCrossing)
"""They ask nothing of other vehicles, so they run in CARLA too."""

# Each route's scenarios are in order, and end in one that is never reached.
SCENARIO = record(
    script="i1",
    trigger_m="f4",
    scene_m="f4",  # Where it plays: the place of a crossing, or a junction's edge.
    side="i1",  # From which someone comes: 1 right, -1 left.
    # At a junction: the ego's lane through it, the rivals', and where those appear.
    own_lane="i4",
    rival_lane="i4",
    source_point="i4",
)


class Course(NamedTuple):
    routes: np.ndarray
    waypoints: np.ndarray
    stop_lines: np.ndarray
    entries: np.ndarray
    """Into junction lanes."""
    scenarios: np.ndarray

    def waypoints_of(self, route: int) -> np.ndarray:
        first = self.routes[route]["first_waypoint"]
        return self.waypoints[first : first + self.routes[route]["length_m"] + 1]
