"""The evaluation job: score the trained policy, plot its learning, and film it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from paddock.algos.evaluation import agent_to_evaluate, plot_training
from paddock.driving.observers import ACTION_SPACE, Observer
from paddock.driving.pictures.drives import Recorder
from paddock.driving.routes.course import SCRIPTS_WITHOUT_DRIVERS, Script
from paddock.driving.routes.stage import Stage
from paddock.driving.scene import Scene
from paddock.driving.settings import TaskSettings
from paddock.driving.task.simulator import Simulator
from paddock.driving.task.state import Outcome
from paddock.driving.trials import (
    BATCH,
    RULE_BASED,
    Driver,
    Trial,
    carla_of,
    run_trials,
    traffic_of,
    trials_of,
)
from paddock.runtime import heartbeat
from paddock.store.steps import Result, Step
from paddock.studies.driving.results import score_drivers


def policy_driver(step: Step) -> Driver:
    """The policy that an evaluation step scores."""
    task, traffic = TaskSettings.parse(step.settings["task"]), traffic_of(step)
    observe = Observer(task, Stage.load(step.after["routes"][0]), traffic)
    agent = agent_to_evaluate(step, observe.space, ACTION_SPACE)
    # A network gives other bits at another batch size, so the size is fixed. Then a drive that is
    # filmed alone is the very one that was scored among others. Images are too costly to pad.
    size = 1 if agent.layout.has_images else BATCH

    def drive(simulator: Simulator) -> np.ndarray:
        observations = observe(Scene(simulator, task.birds_eye))
        running = simulator.episodes["outcome"] == Outcome.RUNNING.value
        actions = np.zeros((len(running), 2), np.float32)
        for first in range(0, len(running), size):
            if running[rows := slice(first, first + size)].any():
                padded = {
                    key: np.resize(part[rows], (size, *part.shape[1:]))
                    for key, part in observations.items()
                }
                actions[rows] = agent.act(padded)[: len(running[rows])]
        return actions

    return drive


def film(step: Step, trial: Trial, driver: Driver, duration_s: float, path: Path) -> dict[str, Any]:
    """Drive one whole route and save its start as a GIF. Returns the drive's record."""
    label = f"{trial.stage.town_name}, route {trial.stage.route_ids[trial.route]}"
    recorder = Recorder(label, duration_s)
    [record] = run_trials([trial], traffic_of(step), driver, recorder, carla=carla_of(step))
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
    [result] = score_drivers(step, {"": driver}).values()
    files = [*result.files, *plot_training(step)]
    # The first route, however it went: a chosen one would flatter the policy.
    animation = step.folder / "drive.gif"
    film(step, trials_of(step)[0], driver, step.settings["film_s"], animation)
    files += [animation.name] * animation.exists()
    return Result(result.digest, result.metrics | _scenario_counts(step), files)


def _scenario_counts(step: Step) -> dict[str, int]:
    stages = [Stage.load(folder) for folder in step.after["routes"]]
    scripts = SCRIPTS_WITHOUT_DRIVERS if carla_of(step) else list(Script)
    supported = sum(stage.count_scenarios(scripts) for stage in stages)
    given = sum(each.scenario_count + sum(each.unsupported_scenarios.values()) for each in stages)
    return {
        "scenarios": supported * traffic_of(step).scenarios,
        "scenarios_unsupported": given - supported,
    }
