"""The simulator's own state, beyond what the task sees. A world is one row of each array."""

from enum import IntEnum
from typing import NamedTuple, Self

import numpy as np

from paddock.driving.maps.town import record
from paddock.driving.settings import TrafficSettings
from paddock.driving.task.state import ACTOR, EPISODE, STEP_S

DECIDE_EVERY = 4
"""Drivers and walkers move at every step, but look and decide only this often, as people do."""
DECISION_S = DECIDE_EVERY * STEP_S
PATH_LANES = 6
MAX_CROSSED_LANES = 8
SPARE_VEHICLES = 3
"""They appear only when a scenario calls for them."""
CROSSER, BLOCKER = -2, -1
"""Among the actors: a scenario's walker or cyclist, and the box that hides it."""


class Manner(IntEnum):
    LAWFUL = 0
    PUSHY = 1
    """It heeds neither its light nor the ego's right of way, but brakes for the ego's body."""
    RECKLESS = 2
    """It does not even do that."""


WORLD = record(
    random_state="u8",
    light_offset_s="f8",
    wheel_rad="f8",
    drive_mps2="f8",
    ego_waited_s="f8",
    towed="i8",  # Vehicles removed because they stood for too long: the measure of gridlock.
    # The scenario that is under way or comes next.
    scenario="i8",
    cues="i8",  # How many of its events have happened.
    script_s="f8",  # How long its main event has lasted.
    runner="i8",  # The actor that runs the red light, or 0.
    pull="f8",  # The strength of the latest jolt.
    jolt="f8",  # Added to the ego's steering now.
    crossing_mps="f8",  # Zero until the crosser sets off.
    crossing_s="f8",
)

DRIVER = record(
    path=("i4", (PATH_LANES,)),  # The lane it is on and those it will take; -1 past a dead end.
    along_m="f8",
    acceleration_mps2="f8",
    pace="f8",  # The share of the speed limit that it likes to drive.
    admitted="i4",  # How many lanes of its path, after the first, it may enter.
    asking="i4",  # The lane that it waits to enter, or -1.
    waited_s="f8",
    standing_s="f8",
    held="?",  # It must stop before its next junction.
    stop_served="?",
    # What a scenario asks of it.
    manner="i1",
    cap_mps="f8",
)

WALKER = record(
    point="i4",  # It walks on the kerb beside this point's lane.
    step="i4",  # Along the lane (1) or against it (-1).
    part="f8",  # Of the way to the next point.
    pace_mps="f8",
    stroll_s="f8",  # Until it wants to cross.
    # While it crosses, or waits to: the lanes in its way, and how far off each is.
    lanes="i4",
    lane_points=("i4", (MAX_CROSSED_LANES,)),
    lane_at_m=("f8", (MAX_CROSSED_LANES,)),
    width_m="f8",
    crossed_m="f8",
    turned_back="?",
)


class Worlds(NamedTuple):
    """Actor 0 is the ego; then come the vehicles and the walkers, in the order of their arrays.

    Where scenarios run, the vehicles end in spare ones, and `CROSSER` and `BLOCKER` come last.
    """

    worlds: np.ndarray
    episodes: np.ndarray
    actors: np.ndarray
    drivers: np.ndarray
    walkers: np.ndarray

    @classmethod
    def blank(cls, count: int, traffic: TrafficSettings, has_scenarios: bool) -> Self:
        vehicles = traffic.vehicles + SPARE_VEHICLES * has_scenarios
        return cls(
            worlds=np.zeros(count, WORLD),
            episodes=np.zeros(count, EPISODE),
            actors=np.zeros((count, 1 + vehicles + traffic.walkers + 2 * has_scenarios), ACTOR),
            drivers=np.zeros((count, vehicles), DRIVER),
            walkers=np.zeros((count, traffic.walkers), WALKER),
        )
