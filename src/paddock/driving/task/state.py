"""What the task knows of a world: its actors, and the ego's way along its route."""

from enum import IntEnum
from typing import NamedTuple

from paddock.driving.maps.town import record
from paddock.driving.routes.course import Kind as Kind
from paddock.driving.routes.course import Lamp as Lamp

STEP_S = 0.1
STANDING_MPS = 0.1
SIGHT_M, WIDE_SIGHT_M = 60, 110
"""The task needs no actor beyond the first. Taking a gap in fast traffic needs the second."""
WIDE_BEHIND_M = 60
NARROW_M = 0.6
"""A vehicle of less than this half width is a bicycle."""
EGO = 0
"""The ego's place among a world's actors."""
COMFORT_WINDOW = 15
COMFORT_BOUNDS = 6
MAX_REWARD_TERMS = 7


class Light(IntEnum):
    GREEN = 0
    YELLOW = 1
    RED = 2


class Event(IntEnum):
    """Bits of `episode.events`, each set for the one step in which it happens."""

    HIT_VEHICLE = 1
    HIT_WALKER = 2
    HIT_SCENERY = 4
    RAN_RED_LIGHT = 8
    RAN_STOP_SIGN = 16
    TOO_SLOW = 32
    SCENARIO_TIMED_OUT = 64
    DID_NOT_YIELD = 128
    """To an emergency vehicle."""


class Outcome(IntEnum):
    RUNNING = 0
    COMPLETED = 1
    COLLISION = 2
    RED_LIGHT = 3
    STOP_SIGN = 4
    OFF_ROAD = 5
    DEVIATED = 6
    BLOCKED = 7
    TIMED_OUT = 8
    CRASHED = 9
    """The simulator did, each time that it came to this point."""
    DID_NOT_YIELD = 10
    CUT_OFF = 11
    """At Bench2Drive's limit on steps, or at the training's."""


ACTOR = record(
    x="f8",
    y="f8",
    z="f8",
    cos="f8",
    sin="f8",
    speed_mps="f8",
    half_length_m="f8",
    half_width_m="f8",
    kind="i4",
    lamps="i4",
)

# A traffic light, by the lane that it guards.
LIGHT = record(lane="i4", state="i4", yellow_left_s="f8")

EPISODE = record(
    route="i8",
    steps="i8",
    outcome="i8",
    events="i8",
    # The last action, and how the ego moved.
    steer="f8",
    pedal="f8",
    steer_before="f8",
    pedal_before="f8",
    acceleration_mps2="f8",
    yaw_rate_rps="f8",
    # Along the route.
    first_waypoint="i8",
    length_m="i8",
    passed_m="i8",
    progress_m="f8",
    offset_m="f8",
    next_stop_line="i8",
    next_entry="i8",
    stop_served="?",
    # Among the lanes.
    in_junction="?",
    outside_lanes="?",
    off_road="?",
    in_scenery="?",
    off_centre="f8",  # In half lane widths.
    speed_limit_mps="f8",
    # The leaderboard's tallies.
    standing_steps="i8",
    time_allowed_s="f8",
    passed_far_off_m="f8",
    passed_outside_lanes_m="f8",
    speed_checks="i8",
    own_speed_sum="f8",
    traffic_speed_sum="f8",
    speed_percentage="f8",
    # The reward's memory.
    rewarded_m="i8",
    near_miss_steps_left="i8",
    discomfort_steps_left=("i8", (COMFORT_BOUNDS,)),
    motion_history=("f8", (3, COMFORT_WINDOW)),
    reward="f8",
    reward_sums=("f8", (MAX_REWARD_TERMS,)),  # Over the episode, by term.
    light_ahead="i8",  # The state of the next stop line.
    # What scenarios allow.
    may_use_oncoming="?",
    may_wait="?",
)


class Rules(NamedTuple):
    strict: bool
    """CaRL's training rules, where any infraction ends the episode; else the leaderboard's."""
    signals: bool
    roach: bool
    """Roach's reward instead of CaRL's, and in training its tighter limit on deviation."""
    is_mkz: bool = False
    has_hazards: bool = False
    """Scenarios or the leaderboard's traffic run, so the expert trusts nobody to give way."""
    traffic_m: float = 50.0
    """The ego must keep up with the background traffic within this distance."""
    blocked_s: float = 180.0
    most_steps: int = 2**62
