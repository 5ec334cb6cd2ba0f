"""A town's dense routes as flat arrays, which kernels read."""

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
ROUTE = record(first_waypoint="i8", length_m="i4", first_stop_line="i4", first_entry="i4")


class Course(NamedTuple):
    routes: np.ndarray
    waypoints: np.ndarray
    stop_lines: np.ndarray
    entries: np.ndarray
    """Into junction lanes."""

    def waypoints_of(self, route: int) -> np.ndarray:
        first = self.routes[route]["first_waypoint"]
        return self.waypoints[first : first + self.routes[route]["length_m"] + 1]
