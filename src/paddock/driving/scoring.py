"""Scores and records in the format of the CARLA leaderboard 2.0."""

import math
from collections.abc import Sequence
from statistics import fmean, stdev
from typing import Any

from paddock.driving.task.kernels import Record
from paddock.driving.task.state import STEP_S, Event, Outcome

RECORDS_FORMAT = 1
# By event: its key in a record, the factor on the score, and how it is told.
_FIXED_PENALTIES = {
    Event.HIT_WALKER: ("collisions_pedestrian", 0.5, "Hit a pedestrian"),
    Event.HIT_VEHICLE: ("collisions_vehicle", 0.6, "Hit a vehicle"),
    Event.HIT_SCENERY: ("collisions_layout", 0.65, "Hit the scenery"),
    Event.RAN_RED_LIGHT: ("red_light", 0.7, "Ran a red light"),
    Event.RAN_STOP_SIGN: ("stop_infraction", 0.8, "Ran a stop sign"),
}
_FAILURES = {
    Outcome.DEVIATED: ("route_dev", "Agent deviated from the route"),
    Outcome.BLOCKED: ("vehicle_blocked", "Agent got blocked"),
    Outcome.TIMED_OUT: ("route_timeout", "Agent timed out"),
}
CRASHED = "Failed - Simulation crashed"
INFRACTIONS = (
    *(key for key, _, _ in _FIXED_PENALTIES.values()),
    "outside_route_lanes",
    "min_speed_infractions",
    "yield_emergency_vehicle_infractions",
    "scenario_timeouts",
    *(key for key, _ in _FAILURES.values()),
)
_SCORES = ("score_route", "score_penalty", "score_composed")


class Scorecard:
    """Collects one drive's infractions."""

    def __init__(self) -> None:
        self._infractions: dict[str, list[str]] = {key: [] for key in INFRACTIONS}
        self._penalty = 1.0

    def note_events(self, episode: Record, ego: Record) -> None:
        for event, (key, factor, told) in _FIXED_PENALTIES.items():
            if episode.events & event:
                self._add(key, factor, f"{told} {_where(episode, ego)}")
        if episode.events & Event.TOO_SLOW:
            told = f"Average speed is {episode.speed_percentage:.2f}% of the surrounding traffic's"
            self._add("min_speed_infractions", 1 - 0.3 * (1 - episode.speed_percentage / 100), told)

    def close(self, episode: Record, ego: Record) -> dict[str, Any]:
        """The record of an episode that has ended under the leaderboard's rules."""
        if outside_m := episode.passed_outside_lanes_m:
            share = outside_m / episode.passed_m
            told = (
                f"Left the route's lanes for {outside_m:.0f} m, {share:.2%} of the distance driven"
            )
            self._add("outside_route_lanes", 1 - share, told)
        if episode.outcome == Outcome.COMPLETED:
            completion = 100.0
            status = "Completed" if any(self._infractions.values()) else "Perfect"
        elif episode.outcome == Outcome.CRASHED:
            completion, status = 100 * episode.passed_m / episode.length_m, CRASHED
        else:
            key, told = _FAILURES[Outcome(episode.outcome)]
            self._add(key, 1.0, f"{told} {_where(episode, ego)}")
            completion, status = 100 * episode.passed_m / episode.length_m, f"Failed - {told}"
        scores = (completion, self._penalty, completion * self._penalty)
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
            },
        }

    def _add(self, key: str, factor: float, told: str) -> None:
        self._infractions[key].append(told)
        self._penalty *= factor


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
