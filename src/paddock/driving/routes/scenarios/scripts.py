"""What a scenario does, as data. The scenario runner knows only these building blocks."""

import dataclasses
import math
from dataclasses import dataclass

import numpy as np

from paddock.driving.routes.course import NEVER_M, SCENARIO, SCRIPTED, TRACK, Kind, When

AT_ONCE_MPS2 = 1e4
CAR, PARKED_CAR, WALKER, CYCLIST = (0.0, 0.0), (2.35, 1.0), (0.3, 0.3), (0.9, 0.35)
"""Half lengths and widths. A car's are drawn at random, as the background's are."""
RELEASED = -1
"""In place of a set of green phases: the lights run by their clock."""
_LEAST_GAP_M = 6.0


class Skipped(Exception):
    """The leaderboard fails to set this scenario up, and drives the route without it."""


class Unsupported(Exception):
    """The leaderboard would run this scenario, and paddock cannot."""


@dataclass
class Actor:
    """It appears at the start of its track, sets off along it, and vanishes at its end."""

    track: np.ndarray
    kind: Kind = Kind.VEHICLE
    half_size_m: tuple[float, float] = CAR
    lamps: int = 0
    appears: When = When.SET_UP
    appears_s: float = 0.0
    starts: When = When.NEVER
    starts_s: tuple[float, float] = (0.0, 0.0)
    """Its delay. Like its speed and its gaps, it is drawn from this range."""
    speed_mps: tuple[float, float] = (0.0, 0.0)
    ego_share: float = 0.0
    """This share of the ego's speed is added as it sets off."""
    acceleration_mps2: float = AT_ONCE_MPS2
    later_m: float = NEVER_M
    """From here on, it aims at `later_mps` plus `later_share` of the ego's speed."""
    later_mps: float = 0.0
    later_share: float = 0.0
    paced_to_m: float = 0.0
    """If set, it is timed to be just past `later_m` when the ego is this far along its route."""
    brakes_within: tuple[float, float] = (0.0, 0.0)
    """In metres plus seconds. Without them, it is blind."""
    braking_mps2: float = 8.0
    gaps_m: tuple[float, float] = (0.0, 0.0)
    """With them it is a stream: another follows whenever the last is a gap away."""
    is_prefilled: bool = False
    fills_junctions: bool = True
    stays: bool = False
    """At the end of its track."""
    ends_scenario: bool = False

    def __post_init__(self) -> None:
        if any(self.gaps_m):  # Any closer, and the next would find its place taken.
            self.gaps_m = max(self.gaps_m[0], _LEAST_GAP_M), max(self.gaps_m[1], _LEAST_GAP_M)

    @property
    def most_at_once(self) -> int:
        return 2 + math.ceil(len(self.track) / self.gaps_m[0]) if self.gaps_m[0] else 1


@dataclass
class Script:
    """Places named `_m` are distances along the route."""

    end_m: float
    actors: list[Actor] = dataclasses.field(default_factory=list)
    has_timeout: bool = False
    cue_point: tuple[float, float] = (0.0, 0.0)
    """The cue comes when the ego is within `cue_s` or `cue_m` of it. By default, at the trigger."""
    cue_s: float = 0.0
    cue_m: float = NEVER_M
    cue_is_first_actor: bool = False
    lasts_s: float = NEVER_M
    """After the cue."""
    must_yield: bool = False
    """By the end, the first actor must have passed the ego."""
    start_right_m: float = 0.0
    """The ego starts this far beside its route."""
    debris_m: tuple[float, ...] = (NEVER_M,) * 3

    junction: int = -1
    green_phases: tuple[int, int, int] = (RELEASED,) * 3
    """Of that junction, as bits: for the first 5 s, the next 5 s, and from then on."""
    holds: bool = False
    """Background vehicles stop on that junction's other approaches."""
    cleared_lanes: set[int] = dataclasses.field(default_factory=set)
    room_m: float = 0.0
    """Background ahead in the ego's lane is moved to beyond here."""
    empties_lane: bool = False
    stops_ahead: bool = False
    stops_behind: bool = False
    stops_oncoming: bool = False
    """From the cue on, and only nearby."""
    follower_gap_m: float = 0.0
    """If set, the leaderboard's background appears behind the ego this far apart."""

    has_second_phase: bool = False
    """If so, the following take effect only then, and not at the trigger."""
    oncoming_gap_m: float = 0.0
    top_mps: float = NEVER_M
    opens_oncoming: bool = False
    leaves_oncoming_open: bool = False

    type: int = 0
    trigger_m: float = NEVER_M


class Tables:
    """Scripts as a `Course` holds them."""

    def __init__(self) -> None:
        self._scenarios: list[tuple[object, ...]] = []
        self._scripted: list[tuple[object, ...]] = []
        self._tracks: list[np.ndarray] = [np.zeros(0, TRACK)]
        self._track_count = 0
        self._lanes: list[int] = []

    def __len__(self) -> int:
        return len(self._scenarios)

    def add(self, script: Script) -> None:
        places = {
            "first_actor": len(self._scripted),
            "actor_count": len(script.actors),
            "first_lane": len(self._lanes),
            "lane_count": len(script.cleared_lanes),
        }
        self._scenarios.append(_row(SCENARIO, vars(script) | places))
        self._lanes += sorted(script.cleared_lanes)
        for actor in script.actors:
            places = {"first_track": self._track_count, "length_m": len(actor.track) - 1}
            self._scripted.append(_row(SCRIPTED, vars(actor) | places))
            self._tracks.append(actor.track)
            self._track_count += len(actor.track)

    def arrays(self) -> dict[str, np.ndarray]:
        return {
            "scenarios": np.array(self._scenarios, SCENARIO),
            "scripted": np.array(self._scripted, SCRIPTED),
            "tracks": np.concatenate(self._tracks, dtype=TRACK),
            "cleared_lanes": np.array(self._lanes, np.int32),
        }


def _row(record: np.dtype, values: dict[str, object]) -> tuple[object, ...]:
    return tuple(values[name] for name in record.names or ())
