"""Merge the routes' records into the leaderboard's result file, and take the metrics from it."""

import math
import shlex
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from statistics import fmean, stdev
from typing import Any, NoReturn

from paddock.driving.result_file import CRASHED, mean_scores, metrics_of, result_file
from paddock.driving.success import Records, by_ability
from paddock.errors import PaddockError
from paddock.files import hash_json, read_versioned, write_json
from paddock.store.steps import OUTPUTS, RESULT_FILE, Result, Step
from paddock.studies.leaderboard.attempts import AGENT_FAILURES, NOT_SET_UP
from paddock.studies.leaderboard.kinds import RECORD_FILE, RECORD_FORMAT
from paddock.studies.presentation import Interval


def merge(step: Step) -> Result:
    folders = step.after["routes"]
    records = [read_versioned(each / RECORD_FILE, RECORD_FORMAT) for each in folders]
    sensors = max((record.pop("sensors") for record in records), key=len)
    for index, record in enumerate(records):
        record["index"] = index
    _require_a_true_score(folders, records)
    write_json(step.folder / "records.json", result_file(records, sensors))
    digest = hash_json([[each["scores"], each["infractions"]] for each in records])
    return Result(digest, _metrics(records), ["records.json"])


def _require_a_true_score(folders: Sequence[Path], records: Records) -> None:
    def refuse(reason: str, example: Mapping[str, Any]) -> NoReturn:
        raise PaddockError(
            f"{reason} See {folders[example['index']]}/logs/, mend the cause, and repeat the "
            "command with --forcerun route"
        )

    if not (ran := [each for each in records if each["status"] not in (CRASHED, NOT_SET_UP)]):
        refuse(f"No route ran, so there is no score. {records[0]['error']}", records[0])
    scenarios = sum(len(each["scenario_types"]) for each in ran)
    if 0 < scenarios <= sum(len(each["scenarios_skipped"]) for each in ran):
        reason = "The evaluator skipped every scenario, so its score would flatter the agent."
        refuse(reason, next(each for each in ran if each["scenarios_skipped"]))


def _metrics(records: Records) -> dict[str, float]:
    skipped = sum(len(each["scenarios_skipped"]) for each in records)
    set_aside = [each for each in records if each["status"] == CRASHED]
    scenarios = sum(len(e["scenario_types"]) for e in records if e["status"] != CRASHED)
    metrics = metrics_of(records) | {
        "repetitions": len(repetitions := by_repetition(records)),
        "routes_set_aside": len(set_aside),
        "agent_failures": sum(each["status"] in AGENT_FAILURES for each in records),
        "scenarios": scenarios - skipped,
        "scenarios_skipped": skipped,
    }
    score = mean_with_interval([mean_scores(each)["driving_score"] for each in repetitions])
    if math.isfinite(score.low):
        metrics |= {"driving_score_low": score.low, "driving_score_high": score.high}
    if has_abilities(records):
        metrics |= {f"success_rate_{key}": e.percent for key, e in by_ability(records).items()}
    return {key: round(value, 6) for key, value in metrics.items()}


def has_abilities(records: Records) -> bool:
    """They are defined for routes that each have one scenario, as Bench2Drive's do."""
    return all(len(each["scenario_types"]) == 1 for each in records)


def by_repetition(records: Records) -> list[Records]:
    return list(_grouped(records, 2).values())


def by_route(records: Records) -> dict[str, Records]:
    return _grouped(records, 0)


def _grouped(records: Records, part: int) -> dict[str, Records]:
    groups = defaultdict(list)
    for each in records:
        groups[each["route_id"].removeprefix("RouteScenario_").rpartition("_rep")[part]].append(
            each
        )
    return dict(groups)


def mean_with_interval(values: Sequence[float]) -> Interval:
    """Student's 95% interval. One value, or equal ones, give infinite ends and not certainty."""
    from scipy.special import stdtrit  # It is slow to load, and planning imports this module.

    mean, spread = fmean(values), stdev(values) if len(values) > 1 else 0.0
    reach = float(stdtrit(len(values) - 1, 0.975)) * spread / math.sqrt(len(values))
    return (
        Interval(mean, mean - reach, mean + reach)
        if spread
        else Interval(mean, -math.inf, math.inf)
    )


def retry_flag(folders: Iterable[Path]) -> str:
    return shlex.join(["--forcerun", *(str(each / OUTPUTS / RESULT_FILE) for each in folders)])
