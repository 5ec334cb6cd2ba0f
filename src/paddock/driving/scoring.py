"""Scores and route records of the CARLA leaderboard 2.0 and 2.1, and of Bench2Drive."""

from typing import Any, NamedTuple

from paddock.driving.result_file import CRASHED, INFRACTIONS, OUTSIDE_LANES
from paddock.driving.settings import ScoringRules
from paddock.driving.success import INTO_JUNCTION_M, SLOWNESS
from paddock.driving.task.kernels import Record
from paddock.driving.task.referee import COLLISIONS
from paddock.driving.task.state import STANDING_MPS, STEP_S, Event, Outcome


class _Infraction(NamedTuple):
    key: str
    factor: float
    """Version 2.0 multiplies the score by these."""
    points: float
    """Version 2.1 divides it by one plus the sum of these."""
    told: str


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
_SAME_COLLISION_M = 5.0
_FAILURES = {
    Outcome.DEVIATED: ("route_dev", "Agent deviated from the route"),
    Outcome.BLOCKED: ("vehicle_blocked", "Agent got blocked"),
    Outcome.TIMED_OUT: ("route_timeout", "Agent timed out"),
}
# These fail a route without an infraction.
_CUT_SHORT = {Outcome.CRASHED: CRASHED, Outcome.CUT_OFF: "Failed - TickRuntime"}
_SCORES = ("score_route", "score_penalty", "score_composed")


class Scorecard:
    """Collects one drive's infractions."""

    def __init__(self, rules: ScoringRules) -> None:
        self._infractions: dict[str, list[str]] = {key: [] for key in INFRACTIONS}
        self._rules, self._product, self._points = rules, 1.0, 0.0
        self._last_collision: complex | None = None

    def note_events(self, episode: Record, ego: Record, before_mps: float) -> None:
        """Of a step that the ego began at `before_mps`."""
        events = episode.events
        if events & COLLISIONS and not self._counts_collision(episode, ego, before_mps):
            events &= ~COLLISIONS
        for event, infraction in _INFRACTIONS.items():
            if events & event:
                self._add(infraction._replace(told=f"{infraction.told} {_where(episode, ego)}"))
        if episode.events & Event.TOO_SLOW:
            told = f"Average speed is {episode.speed_percentage:.2f}% of the surrounding traffic's"
            lack = 0.0 if self._rules == "bench2drive" else 1 - episode.speed_percentage / 100
            self._add(_Infraction(SLOWNESS, 1 - 0.3 * lack, 0.4 * lack, told))

    def _counts_collision(self, episode: Record, ego: Record, before_mps: float) -> bool:
        """The leaderboard does not blame an ego that stands, or count twice in one place."""
        place, last = complex(ego.x, ego.y), self._last_collision
        is_moving = before_mps + max(episode.acceleration_mps2, 0) * STEP_S >= STANDING_MPS
        if counts := is_moving and (last is None or abs(place - last) > _SAME_COLLISION_M):
            self._last_collision = place
        return counts

    def close(self, episode: Record, ego: Record, junction_m: float) -> dict[str, Any]:
        """The record of an episode that has ended. Its first junction is at `junction_m`."""
        penalty = 1 / (1 + self._points) if self._rules == "leaderboard_2.1" else self._product
        if outside_m := episode.passed_outside_lanes_m:
            share = outside_m / episode.passed_m
            # Parsers take the metres from the ninth word, and need both decimal points.
            told = f"Drove outside the lanes of its route for {outside_m:.1f} m, or {share:.2%}"
            self._infractions[OUTSIDE_LANES].append(told)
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
        has_entered = completion == 100 or episode.passed_m > junction_m + INTO_JUNCTION_M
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
