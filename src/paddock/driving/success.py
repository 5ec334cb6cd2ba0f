"""Bench2Drive's success rates, in percent: overall, by scenario type and by ability."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any, NamedTuple

from paddock.driving.routes.scenarios.names import ABILITIES

SLOWNESS = "min_speed_infractions"
INTO_JUNCTION_M = 8
"""A route that has come this far into its first junction has passed the sign there."""
Records = Sequence[Mapping[str, Any]]


class Rate(NamedTuple):
    percent: float
    routes: int


def has_succeeded(record: Mapping[str, Any]) -> bool:
    """It was completed with no infraction but slowness."""
    has_infraction = any(told for key, told in record["infractions"].items() if key != SLOWNESS)
    return record["status"] in ("Completed", "Perfect") and not has_infraction


def success_rate(records: Records) -> float:
    return 100 * fmean(map(has_succeeded, records))


def by_type(records: Records) -> dict[str, Rate]:
    """A route counts once for each type that it has."""
    groups = defaultdict(list)
    for record in records:
        for name in _types_of(record):
            groups[name].append(record)
    return {name: Rate(success_rate(groups[name]), len(groups[name])) for name in sorted(groups)}


def by_ability(records: Records) -> dict[str, Rate]:
    """Only those for which there is a route."""
    rates = {}
    for ability, types in ABILITIES.items():
        own = [record for record in records if _types_of(record).intersection(types)]
        tests = [has_succeeded, *[_has_obeyed_signs] * (ability == "traffic_signs")]
        if own:
            rates[ability] = Rate(100 * fmean(test(e) for e in own for test in tests), len(own))
    return rates


def _types_of(record: Mapping[str, Any]) -> set[str]:
    return set(record.get("scenario_types", ()))  # Version 1 of the records names none.


def _has_obeyed_signs(record: Mapping[str, Any]) -> bool:
    infractions = record["infractions"]
    has_run_one = infractions["red_light"] or infractions["stop_infraction"]
    return record["meta"]["entered_junction"] and not has_run_one
