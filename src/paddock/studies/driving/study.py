"""The driving study, and how its results are shown."""

import itertools
from typing import Any

from paddock.driving.result_file import INFRACTIONS, SCORES
from paddock.driving.routes.scenarios.names import ABILITIES
from paddock.driving.settings import TaskSettings
from paddock.driving.success import success_rate
from paddock.files import read_json
from paddock.studies.driving.plan import plan
from paddock.studies.driving.scenario_tables import is_in_carla, label_of, success_tables
from paddock.studies.presentation import (
    LEARNING_METRICS,
    WORST_SHOWN,
    Cell,
    Failures,
    Presentation,
    Published,
    Results,
    Table,
    ancestry,
    films_and_curves,
)
from paddock.studies.study import Metrics, Score, Study

_DRIVERS = {"Policy": "", "Expert": "expert_", "Blind follower": "blind_"}
_SCORES = tuple(SCORES.values())
_INFRACTIONS = {
    "collisions_pedestrian": "People hit",
    "collisions_vehicle": "Cars hit",
    "collisions_layout": "Scenery hit",
    "red_light": "Red lights",
    "stop_infraction": "Stop signs",
    "vehicle_blocked": "Blocked",
}
_METRICS = Metrics(
    higher_is_better=[
        prefix + key for prefix in _DRIVERS.values() for key in (*_SCORES, "success_rate")
    ]
    + [f"success_rate_{ability}" for ability in ABILITIES],
    lower_is_better=["routes_failed", *(f"{key}_per_km" for key in INFRACTIONS)],
    others=[
        *LEARNING_METRICS,
        *("routes", "route_length_m", "*routes_set_aside", "scenarios"),
        *("scenarios_skipped", "scenarios_unsupported", "scenarios_excluded"),
    ],
    usual=["route_completion", *(f"{key}_per_km" for key in _INFRACTIONS)],
)


def _checkpoint(results: Results, prefix: str = "") -> dict[str, Any]:
    return read_json(results.folder / f"{prefix}records.json")["_checkpoint"]


def _route_scores(results: Results) -> list[float]:
    return [each["scores"]["score_composed"] for each in _checkpoint(results)["records"]]


def present(results: Results) -> Presentation:
    metrics, routes = results.metrics, int(results.metrics["routes"])
    records = {name: _checkpoint(results, prefix)["records"] for name, prefix in _DRIVERS.items()}

    def row(name: str, prefix: str) -> list[Cell]:
        per_km = _checkpoint(results, prefix)["global_record"]["infractions"]
        means = (metrics[prefix + key] for key in _SCORES)
        return [name, *means, *map(per_km.get, _INFRACTIONS), success_rate(records[name])]

    scores = Table(
        "scores",
        f"Means over {routes} routes, and infractions per km. The expert and the blind follower "
        f"drive by rules. {label_of(results)}",
        {"Driver": "", "Driving score": ".1f", "Route completion": ".1f", "Penalty": ".2f"}
        | dict.fromkeys(_INFRACTIONS.values(), ".2f")
        | {"Success rate": ".1f"},
        list(itertools.starmap(row, _DRIVERS.items())),
    )
    replays = results.folder / "replays.html"
    by_scenario, successes = success_tables(records, label_of(results)), ""
    if by_scenario:
        own, experts = (success_rate(records[name]) for name in ("Policy", "Expert"))
        successes = f" Their success rates are {own:.1f} and {experts:.1f}. {label_of(results)}"
    return Presentation(
        f"The policy's driving score is {metrics['driving_score']:.1f}, beside "
        f"{metrics['expert_driving_score']:.1f} for the expert.{successes}{ancestry(metrics)}",
        [scores, *by_scenario, _worst_routes(results)],
        {
            "drive.gif": "The policy, in orange, on the first route, however it went.",
            "learning_curve.png": "Return in training, and how its episodes ended.",
            "validation_curve.png": "The driving score on the validation routes, during training.",
        },
        _published(results),
        Failures(int(metrics["routes_failed"]), routes, "routes"),
        ({"Replays": str(replays)} if replays.exists() else {}) | films_and_curves(results),
    )


def _worst_routes(results: Results) -> Table:
    def row(record: dict[str, Any]) -> list[Cell]:
        counts = {key: len(each) for key, each in record["infractions"].items() if each}
        told = ", ".join(f"{key.replace('_', ' ')}: {count}" for key, count in counts.items())
        scores = [record["scores"][key] for key in ("score_composed", "score_route")]
        ending = record["status"] if not told or "Failed" in record["status"] else ""
        route_id = record["route_id"].removeprefix("RouteScenario_").rpartition("_rep")[0]
        return [
            record["index"],
            record["town_name"],
            *scores,
            "; ".join(filter(None, [told, ending])),
            route_id,
        ]

    records = _checkpoint(results)["records"]
    worst = sorted(records, key=lambda each: each["scores"]["score_composed"])[:WORST_SHOWN]
    columns = {"Route": "d", "Town": "", "Driving score": ".1f", "Route completion": ".1f"}
    caption = "The policy's worst routes."
    return Table(
        "worst_routes", caption, columns | {"Infractions": "", "Id": ""}, list(map(row, worst))
    )


def _published(results: Results) -> Published:
    settings, metrics = results.settings, results.metrics
    in_carla = is_in_carla(results)
    seen = {
        "vector": "a vector of numbers",
        "wide_vector": "a vector of numbers",
        "birds_eye": "a bird's-eye view",
    }
    observation = TaskSettings.parse(settings["task"]).observation.name
    samples = metrics.get("cumulative_samples", metrics.get("training_samples"))
    name = settings["algo"]["name"]
    return Published(
        "CaRL v1.1, Jaeger et al. 2025",
        "https://github.com/autonomousvision/CaRL",
        "The scores cannot be compared: the routes, the traffic and the scenarios differ"
        + ("." if in_carla else ", and paddock's own simulator is far simpler than CARLA."),
        [
            ("Driving score", "73", f"{metrics['driving_score']:.1f}"),
            ("Route completion", "83", f"{metrics['route_completion']:.1f}"),
            ("Simulator", "CARLA", "CARLA" if in_carla else "embedded"),
            (
                "Routes",
                "longest6 v2: 36 of 1 to 2 km, with scenarios, in the training towns",
                f"{metrics['routes']} of {metrics['route_length_m']:,.0f} m, "
                f"with {metrics['scenarios'] or 'no'} scenarios",
            ),
            ("Observation", seen["birds_eye"], seen.get(observation, observation)),
            (
                "Training",
                "PPO, 300,000,000 samples",
                f"{name if ':' in name else name.upper()}, {samples:,} samples"
                if samples
                else "none",
            ),
        ],
    )


STUDY = Study(
    "Driving",
    plan,
    Score("driving_score"),
    present,
    curve=("samples", "episode/return"),
    player="paddock.studies.driving.player:play",
    metrics=_METRICS,
    test_keys=("evaluation", "traffic", "car.model", "simulator"),
    episode_scores=_route_scores,
)
