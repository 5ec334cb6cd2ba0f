"""The simulator's own state, beyond what the task sees. A world is one row of each array."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from paddock.driving.maps.town import record
from paddock.driving.routes.stage import Stage
from paddock.driving.settings import TrafficSettings
from paddock.driving.task.state import ACTOR, EPISODE, STEP_S

DECIDE_EVERY = 4
"""Drivers and walkers move at every step, but look and decide only this often, as people do."""
DECISION_S = DECIDE_EVERY * STEP_S
PATH_LANES = 6
MAX_CROSSED_LANES = 8
LEAST_SCRIPTED, LEAST_RUNNING = 64, 8
"""Slots for scenarios and their actors. Few routes need more, so a scene mostly keeps its shape."""

WORLD = record(
    random_state="u8",
    light_offset_s="f8",
    wheel_rad="f8",
    drive_mps2="f8",
    ego_waited_s="f8",
    towed="i8",  # Vehicles removed because they stood for too long: the measure of gridlock.
    green_s="f8",
    yellow_s="f8",
    all_red_s="f8",
    # By what share this episode's car is stronger than its model.
    extra_throttle="f8",
    extra_brake="f8",
    extra_steer="f8",
    # The scenario runner's memory.
    next_scenario="i8",
    scripted_used="i8",  # No later slot holds an actor.
    keeps_oncoming_open="?",
    has_junction="?",  # The leaderboard's traffic fills the junction at this entry.
    entry="i8",
    active_sources="i8",  # A bit for each approach.
    # What scenarios do to this step.
    start_right_m="f8",
    steer_jolt="f8",
    throttle_jolt="f8",
    events="i8",
    forces_lights="?",
    forced_group="i8",
    green_phases="i8",  # A bit for each.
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
    # What the scenario runner asks of it.
    cap_mps="f8",
    extra_gap_m="f8",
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


# A scenario from its set-up to its end.
RUNNING = record(
    is_used="?",
    is_triggered="?",
    is_cued="?",
    has_crashed="?",  # The ego has hit one of its actors.
    is_over="?",
    scenario="i4",
    first_slot="i4",
    has_filled="i4",  # A bit for each of its streams.
    jolt_signs="i4",  # A bit for each of steer and throttle at each patch of debris.
    triggered_s="f8",  # How long ago.
    cued_s="f8",
)

SCRIPTED_STATE = record(
    is_used="?",
    is_shown="?",
    has_started="?",
    is_later="?",
    is_last="?",  # Of its stream.
    running="i4",
    script="i4",
    point="i4",  # On a driving lane, or -1.
    along_m="f8",
    target_mps="f8",
    wait_s="f8",
    gap_m="f8",  # To the next of its stream.
)


class Worlds(NamedTuple):
    """Actor 0 is the ego. Then come the `drivers`, the `walkers` and the `scripted`, in order."""

    worlds: np.ndarray
    episodes: np.ndarray
    actors: np.ndarray
    drivers: np.ndarray
    walkers: np.ndarray
    scripted: np.ndarray
    running: np.ndarray

    @classmethod
    def blank(cls, stages: Sequence[Stage], traffic: TrafficSettings) -> Self:
        count, scripted, running = len(stages), 0, 0
        if traffic.scenarios and any(stage.scenario_count for stage in set(stages)):
            scripted = max(LEAST_SCRIPTED, *(stage.most_actors for stage in stages))
            running = max(LEAST_RUNNING, *(stage.most_running for stage in stages))
        state = cls(
            worlds=np.zeros(count, WORLD),
            episodes=np.zeros(count, EPISODE),
            actors=np.zeros((count, 1 + traffic.vehicles + traffic.walkers + scripted), ACTOR),
            drivers=np.zeros((count, traffic.vehicles), DRIVER),
            walkers=np.zeros((count, traffic.walkers), WALKER),
            scripted=np.zeros((count, scripted), SCRIPTED_STATE),
            running=np.zeros((count, running), RUNNING),
        )
        for name in ("green_s", "yellow_s", "all_red_s"):
            state.worlds[name] = getattr(traffic, name)
        return state


class Eraser:
    """Puts one world back as it was when this was made."""

    def __init__(self, state: Worlds) -> None:
        count = len(state.worlds)
        self._rows = [each.view(np.uint8).reshape(count, -1) for each in state if each.size]
        self._blank = [rows[0].copy() for rows in self._rows]

    def __call__(self, world: int) -> None:
        for rows, blank in zip(self._rows, self._blank, strict=True):
            rows[world] = blank
