"""The evaluation job: score the trained policy, plot its learning, and film it."""

from pathlib import Path
from typing import Any

import numpy as np

from paddock.driving.observers import ACTION_SPACE, Observer
from paddock.driving.pictures.drives import Recorder
from paddock.driving.results import score_drivers
from paddock.driving.routes.stage import Stage
from paddock.driving.scene import Scene
from paddock.driving.settings import TaskSettings, TrafficSettings
from paddock.driving.sim.simulator import Simulator
from paddock.driving.task.state import Outcome
from paddock.driving.trials import BATCH, Driver, Trial, run_trials, trials_of
from paddock.experiment.steps import Result, Step
from paddock.learners.evaluation import agent_to_evaluate, plot_training
from paddock.supervisor import pulse


def policy_driver(step: Step) -> Driver:
    """The policy that an evaluation step scores."""
    task, traffic = (
        TaskSettings.parse(step.settings["task"]),
        TrafficSettings.parse(step.settings["traffic"]),
    )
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


def film(
    trial: Trial, traffic: TrafficSettings, driver: Driver, duration_s: float, path: Path
) -> dict[str, Any]:
    """Drive one whole route and save its start as a GIF. Returns the drive's record."""
    label = f"{trial.stage.town_name}, route {trial.stage.route_ids[trial.route]}"
    recorder = Recorder(label, duration_s)
    [record] = run_trials([trial], traffic, driver, recorder)
    pulse.beat()
    recorder.save(path)
    return record


def evaluate(step: Step) -> Result:
    """Evaluate a trained driving policy."""
    driver = policy_driver(step)
    [result] = score_drivers(step, {"": driver}).values()
    files = [*result.files, *plot_training(step)]
    # The first route, however it went: a chosen one would flatter the policy.
    traffic = TrafficSettings.parse(step.settings["traffic"])
    animation = step.folder / "drive.gif"
    film(trials_of(step)[0], traffic, driver, step.settings["animation_s"], animation)
    files += [animation.name] * animation.exists()
    stages = [Stage.load(folder) for folder in step.after["routes"]]
    scenarios = {
        "scenarios": sum(stage.scenario_count for stage in stages) * traffic.scenarios,
        "scenarios_unsupported": sum(sum(stage.unsupported_scenarios.values()) for stage in stages),
    }
    return Result(result.digest, result.metrics | scenarios, files)
