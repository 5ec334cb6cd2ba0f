"""Score drivers on a step's routes."""

from collections.abc import Mapping
from typing import Any

from paddock.driving.result_file import CRASHED, metrics_of, result_file
from paddock.driving.simulators import make_simulator
from paddock.driving.success import by_ability
from paddock.driving.trials import Driver, batch_size, conditions_of, run_trials, trials_of
from paddock.errors import PaddockError
from paddock.files import hash_json, write_json
from paddock.runtime import heartbeat
from paddock.runtime.records import RecordStore
from paddock.store.steps import Result, Step
from paddock.studies.driving.replays import Replays


def score_drivers(
    step: Step, drivers: Mapping[str, Driver], replays: Replays | None = None
) -> dict[str, Result]:
    """`drivers` are given by prefix. Each one's records go to `<prefix>records.json`."""
    trials, conditions = trials_of(step), conditions_of(step)
    store = RecordStore(step.folder, "drives", len(trials), prefixes=drivers)
    for driver in drivers.values():  # Compiling the kernels is start-up, and no freeze.
        driver(make_simulator([trials[0].stage], conditions))
    heartbeat.report_progress(store.done)

    results, watch = {}, replays.tracer if replays else lambda _: None
    if replays:  # They show the reward of the policy's training, which changes no score.
        conditions = conditions._replace(roach=replays.task.reward.name == "roach")
    for prefix, driver in drivers.items():
        scored = set(range(len(trials))) - set(store.missing(prefix))
        for record in run_trials(trials, conditions, driver, watch, scored):
            if replays:
                replays.keep(record["index"], record["index"] % batch_size(conditions.carla))
            store.add(record["index"], record, prefix)
            if record["status"] == CRASHED:
                stage, route, _ = trials[record["index"]]
                name = stage.route_name(route)
                warning = f"{name} keeps crashing the simulator. It counts as failed."
                heartbeat.announce("route_set_aside", route=name, warning=warning)
        results[prefix] = _sum_up(step, prefix, records := store.read(prefix))
        results[prefix].files.extend(replays.write(records) if replays else ())
    return results


def _sum_up(step: Step, prefix: str, records: list[dict[str, Any]]) -> Result:
    if (crashed := sum(record["status"] == CRASHED for record in records)) == len(records):
        raise PaddockError(
            f"Every route crashes the simulator. To try them again, delete {step.folder}."
        )
    content, name = result_file(records, sensors=["privileged_state"]), f"{prefix}records.json"
    conditions = conditions_of(step)
    simulator = "carla" if conditions.carla else "embedded"
    write_json(
        step.folder / name,
        content
        | {"simulator": simulator, "rules": conditions.scoring, "car": conditions.car.model},
    )
    overall = content["_checkpoint"]["global_record"]
    metrics = {
        **metrics_of(records),
        **{
            f"success_rate_{name}": round(rate.percent, 6)
            for name, rate in by_ability(records).items()
        },
        "routes_set_aside": crashed,
        "route_length_m": round(overall["meta"]["total_length"] / len(records), 1),
    }
    digest = hash_json([[record["scores"], record["infractions"]] for record in records])
    return Result(digest, metrics, [name])
