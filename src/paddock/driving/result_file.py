"""The CARLA leaderboard's result file, and the metrics that paddock takes from its records."""

import math
from statistics import fmean, stdev
from typing import Any

from paddock.driving.success import SLOWNESS, Records, success_rate

RECORDS_FORMAT = 2
CRASHED, REJECTED = "Failed - Simulation crashed", "Failed - Agent's sensors were invalid"
OUTSIDE_LANES = "outside_route_lanes"
INFRACTIONS = {
    "collisions_pedestrian": "Collisions with pedestrians",
    "collisions_vehicle": "Collisions with vehicles",
    "collisions_layout": "Collisions with layout",
    "red_light": "Red lights infractions",
    "stop_infraction": "Stop sign infractions",
    OUTSIDE_LANES: "Off-road infractions",
    "route_dev": "Route deviations",
    "route_timeout": "Route timeouts",
    "vehicle_blocked": "Agent blocked",
    "yield_emergency_vehicle_infractions": "Yield emergency vehicles infractions",
    "scenario_timeouts": "Scenario timeouts",
    SLOWNESS: "Min speed infractions",
}
"""With the leaderboard's labels, in the order of its `values`."""
SCORES = {
    "score_composed": "driving_score",
    "score_route": "route_completion",
    "score_penalty": "infraction_penalty",
}
"""Each with its name in `metrics.json`."""


def mean_scores(records: Records) -> dict[str, float]:
    """Over all routes, failed ones included."""
    means = {name: fmean(each["scores"][key] for each in records) for key, name in SCORES.items()}
    means["success_rate"] = success_rate(records)
    return {name: round(value, 6) for name, value in means.items()}


def per_km(records: Records) -> dict[str, float]:
    """The number of each infraction, for each kilometre driven."""
    driven_km = sum(r["meta"]["route_length"] * r["scores"]["score_route"] for r in records) / 1e5
    return {
        key: round(sum(len(r["infractions"][key]) for r in records) / max(driven_km, 1e-3), 3)
        for key in INFRACTIONS
    }


def metrics_of(records: Records) -> dict[str, float]:
    return {
        **mean_scores(records),
        "routes": len(records),
        "routes_failed": sum("Failed" in each["status"] for each in records),
        **{f"{key}_per_km": rate for key, rate in per_km(records).items()},
    }


def global_record(records: Records) -> dict[str, Any]:
    scores = {key: [record["scores"][key] for record in records] for key in SCORES}
    statuses = {record["status"].partition(" - ")[0] for record in records}
    # This one is the total in km, and the leaderboard finds its metres in the ninth word.
    outside_m = (
        float(told.split()[8]) for r in records for told in r["infractions"][OUTSIDE_LANES]
    )
    return {
        "index": -1,
        "route_id": -1,
        "status": next(each for each in ("Failed", "Completed", "Perfect") if each in statuses),
        "infractions": per_km(records) | {OUTSIDE_LANES: round(sum(outside_m) / 1000, 3)},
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


def result_file(records: Records, sensors: list[str]) -> dict[str, Any]:
    overall, statuses = global_record(records), {each["status"] for each in records}
    faults = {"Rejected": REJECTED in statuses, "Crashed": CRASHED in statuses}
    faults["Invalid"] = not sensors
    entry_status = next((name for name in faults if faults[name]), "Finished")
    values = [*overall["scores_mean"].values(), *overall["infractions"].values()]
    return {
        "format": RECORDS_FORMAT,
        "_checkpoint": {
            "global_record": overall,
            "progress": [len(records), len(records)],
            "records": list(records),
        },
        "entry_status": entry_status,
        "eligible": entry_status == "Finished",
        "sensors": sensors,
        "values": list(map(str, values)),
        "labels": [
            *(f"Avg. {name.replace('_', ' ')}" for name in SCORES.values()),
            *INFRACTIONS.values(),
        ],
    }
