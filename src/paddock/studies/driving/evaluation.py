"""The evaluation job: score the trained policy, plot its learning, and film it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from paddock.algos.evaluation import plot_training
from paddock.driving.pictures.drives import Recorder
from paddock.driving.routes.stage import Stage
from paddock.driving.trials import (
    RULE_BASED,
    Driver,
    Trial,
    conditions_of,
    run_trials,
    trials_of,
)
from paddock.runtime import heartbeat
from paddock.store.steps import Result, Step
from paddock.studies.driving.policies import policy_driver
from paddock.studies.driving.replays import Replays
from paddock.studies.driving.results import score_drivers


def film(step: Step, trial: Trial, driver: Driver, duration_s: float, path: Path) -> dict[str, Any]:
    """Drive one whole route and save its start as a GIF. Returns the drive's record."""
    label = f"{trial.stage.town_name}, route {trial.stage.route_ids[trial.route]}"
    recorder = Recorder(label, duration_s)
    [record] = run_trials([trial], conditions_of(step), driver, recorder)
    heartbeat.beat()
    recorder.save(path)
    return record


def record_drives(
    folder: str, driver: str, seed: int | None, duration_s: float, films: Sequence[tuple[int, str]]
) -> list[dict[str, Any]]:
    """Of the evaluation in `folder`. Each of `films` is a trial's index and a path."""
    step = Step.load(Path(folder))
    drive, trials = RULE_BASED.get(driver) or policy_driver(step), trials_of(step, seed)
    return [film(step, trials[index], drive, duration_s, Path(path)) for index, path in films]


def evaluate(step: Step) -> Result:
    """Evaluate a trained driving policy."""
    driver = policy_driver(step)
    [result] = score_drivers(step, {"": driver}, Replays(step)).values()
    files = [*result.files, *plot_training(step)]
    # The first route, however it went: a chosen one would flatter the policy.
    animation = step.folder / "drive.gif"
    film(step, trials_of(step)[0], driver, step.settings["film_s"], animation)
    files += [animation.name] * animation.exists()
    return Result(result.digest, result.metrics | _scenario_counts(step), files)


def _scenario_counts(step: Step) -> dict[str, int]:
    stages = [Stage.load(folder) for folder in step.after["routes"]]
    counts = {"scenarios": sum(stage.scenario_count for stage in stages)}
    for why in ("skipped", "unsupported", "excluded"):
        counts[f"scenarios_{why}"] = sum(sum(stage.left_out[why].values()) for stage in stages)
    return counts if conditions_of(step).traffic.scenarios else counts | {"scenarios": 0}
