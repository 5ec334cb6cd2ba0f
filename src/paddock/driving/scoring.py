"""Scores and records of the CARLA leaderboard 2.0 and 2.1, and of Bench2Drive."""

import math
from collections.abc import Sequence
from statistics import fmean, stdev
from typing import Any, NamedTuple

from paddock.driving.settings import ScoringRules
from paddock.driving.success import SLOWNESS
from paddock.driving.task.kernels import Record
from paddock.driving.task.state import STEP_S, Event, Outcome


class _Infraction(NamedTuple):
    key: str
    factor: float
    """Version 2.0 multiplies the score by these."""
    points: float
    """Version 2.1 divides it by one plus the sum of these."""
    told: str


RECORDS_FORMAT = 2
_INFRACTIONS = {
    Event.HIT_WALKER: _Infraction("collisions_pedestrian", 0.5, 1.0, "Hit a pedestrian"),
    Event.HIT_VEHICLE: _Infraction("collisions_vehicle", 0.6, 0.7, "Hit a vehicle"),
    Event.HIT_SCENERY: _Infraction("collisions_layout", 0.65, 0.6, "Hit the scenery"),
    Event.RAN_RED_LIGHT: _Infraction("red_light", 0.7, 0.4, "Ran a red light"),
    Event.RAN_STOP_SIGN: _Infraction("stop_infraction", 0.8, 0.25, "Ran a stop sign"),
    Event.DID_NOT_YIELD: _Infraction(
        "yield_emergency_vehicle_infractions", 0.7, 0.4, "Did not yield to an emergency vehicle"
    ),
    Event.SCENARIO_TIMED_OUT: _Infraction("scenario_timeouts", 0.7, 0.4, "Timed out a scenario"),
}
_INTO_JUNCTION_M = 8
_FAILURES = {
    Outcome.DEVIATED: ("route_dev", "Agent deviated from the route"),
    Outcome.BLOCKED: ("vehicle_blocked", "Agent got blocked"),
    Outcome.TIMED_OUT: ("route_timeout", "Agent timed out"),
}
CRASHED = "Failed - Simulation crashed"
# These fail a route without an infraction.
_CUT_SHORT = {Outcome.CRASHED: CRASHED, Outcome.CUT_OFF: "Failed - TickRuntime"}
INFRACTIONS = (
    *(each.key for each in _INFRACTIONS.values()),
    *("outside_route_lanes", SLOWNESS),
    *(key for key, _ in _FAILURES.values()),
)
_SCORES = ("score_route", "score_penalty", "score_composed")


class Scorecard:
    """Collects one drive's infractions."""

    def __init__(self, rules: ScoringRules) -> None:
        self._infractions: dict[str, list[str]] = {key: [] for key in INFRACTIONS}
        self._rules, self._product, self._points = rules, 1.0, 0.0

    def note_events(self, episode: Record, ego: Record) -> None:
        for event, infraction in _INFRACTIONS.items():
            if episode.events & event:
                self._add(infraction._replace(told=f"{infraction.told} {_where(episode, ego)}"))
        if episode.events & Event.TOO_SLOW:
            told = f"Average speed is {episode.speed_percentage:.2f}% of the surrounding traffic's"
            lack = 0.0 if self._rules == "bench2drive" else 1 - episode.speed_percentage / 100
            self._add(_Infraction(SLOWNESS, 1 - 0.3 * lack, 0.4 * lack, told))

    def close(self, episode: Record, ego: Record, junction_m: float) -> dict[str, Any]:
        """The record of an episode that has ended. Its first junction is at `junction_m`."""
        penalty = 1 / (1 + self._points) if self._rules == "leaderboard_2.1" else self._product
        if outside_m := episode.passed_outside_lanes_m:
            share = outside_m / episode.passed_m
            told = (
                f"Left the route's lanes for {outside_m:.0f} m, {share:.2%} of the distance driven"
            )
            self._infractions["outside_route_lanes"].append(told)
            penalty *= 1 - share
        completion = 100 * episode.passed_m / episode.length_m
        if episode.outcome == Outcome.COMPLETED:
            completion = 100.0
            status = "Completed" if any(self._infractions.values()) else "Perfect"
        elif episode.outcome in _CUT_SHORT:
            status = _CUT_SHORT[episode.outcome]
        else:
            key, told = _FAILURES[Outcome(episode.outcome)]
            self._infractions[key].append(f"{told} {_where(episode, ego)}")
            status = f"Failed - {told}"
        scores = (completion, penalty, completion * penalty)
        has_entered = completion == 100 or episode.passed_m > junction_m + _INTO_JUNCTION_M
        return {
            "status": status,
            "num_infractions": sum(map(len, self._infractions.values())),
            "infractions": self._infractions,
            "scores": {
                key: round(float(each), 6) for key, each in zip(_SCORES, scores, strict=True)
            },
            "meta": {
                "route_length": float(episode.length_m),
                "duration_game": round(int(episode.steps) * STEP_S, 1),
                "entered_junction": bool(has_entered),
            },
        }

    def _add(self, infraction: _Infraction) -> None:
        self._infractions[infraction.key].append(infraction.told)
        self._product *= infraction.factor
        self._points += infraction.points


def _where(episode: Record, ego: Record) -> str:
    return f"at (x={ego.x:.1f}, y={ego.y:.1f}, z={ego.z:.1f}) after {episode.steps * STEP_S:.1f} s"


def global_record(records: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Each score is a mean over all routes, failed ones included. Infractions are per km driven."""
    driven_km = sum(r["meta"]["route_length"] * r["scores"]["score_route"] for r in records) / 1e5
    scores = {key: [record["scores"][key] for record in records] for key in _SCORES}
    statuses = {record["status"].partition(" - ")[0] for record in records}
    return {
        "index": -1,
        "route_id": -1,
        "status": next(each for each in ("Failed", "Completed", "Perfect") if each in statuses),
        "infractions": {
            key: round(sum(len(r["infractions"][key]) for r in records) / max(driven_km, 1e-3), 3)
            for key in INFRACTIONS
        },
        "scores_mean": {key: round(fmean(values), 6) for key, values in scores.items()},
        "scores_std_dev": {
            key: round(stdev(values), 3) if len(values) > 1 else 0.0
            for key, values in scores.items()
        },
        "meta": {
            "total_length": math.fsum(r["meta"]["route_length"] for r in records),
            **{
                key: round(math.fsum(r["meta"][key] for r in records), 3)
                for key in ("duration_game", "duration_system")
            },
            "exceptions": [
                [r["route_id"], r["index"], r["status"]] for r in records if "Failed" in r["status"]
            ],
        },
    }


def leaderboard_file(records: Sequence[dict[str, Any]]) -> dict[str, Any]:
    return {
        "format": RECORDS_FORMAT,
        "_checkpoint": {
            "global_record": global_record(records),
            "progress": [len(records), len(records)],
            "records": list(records),
        },
        "entry_status": "Finished",
        "eligible": True,
    }
