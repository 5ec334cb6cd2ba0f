"""The leaderboard study, and how its results are shown."""

from collections import Counter
from statistics import fmean

from paddock.driving.result_file import INFRACTIONS, REJECTED, SCORES, mean_scores, per_km
from paddock.driving.routes.scenarios.names import ABILITIES
from paddock.driving.success import Records
from paddock.files import read_json
from paddock.studies.driving.scenario_tables import success_tables
from paddock.studies.leaderboard.merging import (
    by_repetition,
    by_route,
    has_abilities,
    mean_with_interval,
    retry_flag,
)
from paddock.studies.leaderboard.plan import plan
from paddock.studies.presentation import Cell, Failures, Presentation, Results, Table
from paddock.studies.study import Metrics, Score, Study

_COLUMNS = {
    "driving_score": ("Driving score", ".1f"),
    "route_completion": ("Route completion", ".1f"),
    "infraction_penalty": ("Penalty", ".2f"),
    "success_rate": ("Success rate", ".1f"),
}
_LABEL = "Scored by the leaderboard's own evaluator."
_METRICS = Metrics(
    higher_is_better=[*_COLUMNS, *(f"success_rate_{ability}" for ability in ABILITIES)],
    lower_is_better=["routes_failed", "agent_failures", *(f"{e}_per_km" for e in INFRACTIONS)],
    others=[
        *("routes", "repetitions", "routes_set_aside", "scenarios", "scenarios_skipped"),
        *("driving_score_low", "driving_score_high"),
    ],
    usual=["route_completion", "success_rate", "routes_set_aside"],
)


def _records(results: Results) -> Records:
    return read_json(results.folder / "records.json")["_checkpoint"]["records"]


def _route_scores(results: Results) -> list[float]:
    routes = by_route(_records(results)).values()
    return [fmean(each["scores"]["score_composed"] for each in records) for records in routes]


def present(results: Results) -> Presentation:
    records, metrics = _records(results), results.metrics
    folders = results.step("merge").after["routes"]
    hints = {"Logs": f"{results.folder}/steps/route-*/logs/"}
    if broken := [each for each in records if each["error"]]:
        hints["First error"] = f"{broken[0]['route_id']}: {broken[0]['error'].splitlines()[0]}"
        flag = retry_flag(folders[each["index"]] for each in broken)
        hints["If the machine was at fault"] = f"repeat the command with {flag}"
    abilities = success_tables({"Agent": records}, _LABEL) if has_abilities(records) else []
    return Presentation(
        _headline(results, records),
        [_repetitions(records), _infractions(records), *abilities, _routes(records)],
        failures=Failures(int(metrics["routes_failed"]), len(records), "drives"),
        hints=hints,
    )


def _headline(results: Results, records: Records) -> str:
    metrics, drives = results.metrics, len(records)
    told = f"The agent's driving score is {metrics['driving_score']:.1f}"
    if "driving_score_low" in metrics:
        told += f" ({metrics['driving_score_low']:.1f} to {metrics['driving_score_high']:.1f})"
    told += f", by the evaluator in {results.settings['evaluator']['folder']}."
    if set_aside := metrics["routes_set_aside"]:
        told += f" {set_aside:.0f} of {drives} drives were set aside after faults, and score 0."
    if failed := metrics["agent_failures"]:
        told += f" The agent crashed in {failed:.0f} of {drives}."
    if any(each["status"] == REJECTED for each in records):
        told += " The evaluator rejected its sensors. Check agent.track."
    if skipped := metrics["scenarios_skipped"]:
        told += f" It skipped {skipped:.0f} of {skipped + metrics['scenarios']:.0f} scenarios."
    return told


def _repetitions(records: Records) -> Table:
    means = [mean_scores(each) for each in by_repetition(records)]
    rows: list[list[Cell]] = [[str(at), *map(e.get, _COLUMNS)] for at, e in enumerate(means)]
    caption = "Means over all routes, failed ones included."
    if len(means) > 1:
        rows.append(["Mean", *(mean_with_interval([e[key] for e in means]) for key in _COLUMNS)])
        caption += " The last row has Student's 95% interval over the repetitions."
    return Table(
        "scores", f"{caption} {_LABEL}", {"Repetition": "", **dict(_COLUMNS.values())}, rows
    )


def _infractions(records: Records) -> Table:
    rows: list[list[Cell]] = [
        [INFRACTIONS[key], sum(len(each["infractions"][key]) for each in records), rate]
        for key, rate in per_km(records).items()
    ]
    columns = {"Infraction": "", "Count": "d", "Per km": ".2f"}
    return Table("infractions", "Over all repetitions, and for each km driven.", columns, rows)


def _routes(records: Records) -> Table:
    def row(name: str, drives: Records) -> list[Cell]:
        statuses = Counter(each["status"] for each in drives)
        return [
            name,
            drives[0]["town_name"],
            *map(mean_scores(drives).get, SCORES.values()),
            "; ".join(
                f"{status} ({n})" if len(drives) > 1 else status for status, n in statuses.items()
            ),
            sum(len(each["scenarios_skipped"]) for each in drives),
            sum(each["meta"]["attempts"] - 1 for each in drives),
        ]

    columns = {"Route": "", "Town": "", **dict(map(_COLUMNS.__getitem__, SCORES.values()))}
    return Table(
        "routes",
        "Each route's mean scores over the repetitions, and its totals.",
        columns | {"Status": "", "Scenarios skipped": "d", "Retries": "d"},
        [row(*each) for each in by_route(records).items()],
    )


STUDY = Study(
    "Leaderboard",
    plan,
    Score("driving_score"),
    present,
    metrics=_METRICS,
    test_keys=("evaluator", "routes"),
    episode_scores=_route_scores,
)
