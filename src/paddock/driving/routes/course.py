"""A town's dense routes and their scenarios as flat arrays, which kernels read."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from paddock.driving.maps.town import record

NEVER_M = 1e9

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


class Kind(IntEnum):
    ABSENT = 0
    VEHICLE = 1
    WALKER = 2
    STATIC = 3


class Lamp(IntEnum):
    """Bits of `actor.lamps`."""

    EMERGENCY = 1
    LEFT = 2
    RIGHT = 4
    BRAKE = 8


class When(IntEnum):
    """The moments of a scenario."""

    SET_UP = 0
    TRIGGER = 1
    CUE = 2
    NEVER = 3


SET_UP_M = 130.0
"""A scenario is set up this far before its trigger, beyond any driver's sight."""
SECOND_PHASE_S = 5.0
"""From an obstacle's cue to its traffic."""
LIGHT_STAGE_S = 5.0

# The line that a scenario's actor follows, a metre apart. `point` is -1 off the driving lanes.
TRACK = record(x="f4", y="f4", z="f4", cos="f4", sin="f4", point="i4")

# An actor of a scenario, or a stream of them. `scenarios.scripts.Actor` explains the fields.
SCRIPTED = record(
    first_track="i4",
    length_m="i4",
    kind="i1",
    lamps="i1",
    half_size_m=("f4", (2,)),
    appears="i1",
    appears_s="f4",
    starts="i1",
    starts_s=("f4", (2,)),
    speed_mps=("f4", (2,)),
    ego_share="f4",
    acceleration_mps2="f4",
    later_m="f4",
    later_mps="f4",
    later_share="f4",
    paced_to_m="f4",
    brakes_within=("f4", (2,)),
    braking_mps2="f4",
    gaps_m=("f4", (2,)),
    is_prefilled="?",
    fills_junctions="?",
    stays="?",
    ends_scenario="?",
)

# `scenarios.scripts.Script` explains the fields. A route's are in the order of their triggers, and
# end in one that is never reached.
SCENARIO = record(
    type="i2",
    first_actor="i4",
    actor_count="i4",
    first_lane="i4",
    lane_count="i4",
    trigger_m="f4",
    end_m="f4",
    has_timeout="?",
    cue_point=("f4", (2,)),
    cue_s="f4",
    cue_m="f4",
    cue_is_first_actor="?",
    lasts_s="f4",
    must_yield="?",
    start_right_m="f4",
    debris_m=("f4", (3,)),
    junction="i4",
    green_phases=("i4", (3,)),
    holds="?",
    room_m="f4",
    empties_lane="?",
    stops_ahead="?",
    stops_behind="?",
    stops_oncoming="?",
    follower_gap_m="f4",
    oncoming_gap_m="f4",
    has_second_phase="?",
    top_mps="f4",
    opens_oncoming="?",
    leaves_oncoming_open="?",
)


class Course(NamedTuple):
    routes: np.ndarray
    waypoints: np.ndarray
    stop_lines: np.ndarray
    entries: np.ndarray
    """Into junction lanes."""
    scenarios: np.ndarray
    scripted: np.ndarray
    tracks: np.ndarray
    cleared_lanes: np.ndarray

    def waypoints_of(self, route: int) -> np.ndarray:
        first = self.routes[route]["first_waypoint"]
        return self.waypoints[first : first + self.routes[route]["length_m"] + 1]

    def first_junction_m(self, route: int) -> float:
        return float(self.entries["at_m"][self.routes["first_entry"][route]])

    def scenarios_of(self, route: int) -> np.ndarray:
        later = self.routes["first_scenario"][route + 1 : route + 2]
        end = later[0] if len(later) else len(self.scenarios)
        return self.scenarios[self.routes[route]["first_scenario"] : end - 1]
