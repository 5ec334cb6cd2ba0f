"""The evaluation job: score the trained policy, plot its learning, and film it."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np
import torch

from paddock.driving.env import task_spaces
from paddock.driving.pictures.drives import Recorder
from paddock.driving.results import score_drivers
from paddock.driving.settings import TrafficSettings
from paddock.driving.sim.simulator import Simulator
from paddock.driving.trials import BATCH, Driver, Trial, run_trials, trials_of
from paddock.experiment.sources import given_checkpoint
from paddock.experiment.steps import Result, Step
from paddock.learners.agent import Agent
from paddock.learners.curve import plot_learning_curve
from paddock.learners.history import read_history
from paddock.supervisor import pulse


def policy_driver(step: Step) -> Driver:
    """The policy that an evaluation step scores."""
    path = given_checkpoint(step, "model") or (
        step.after["train"][0] / f"model_{step.settings['model']}.pth"
    )
    torch.set_num_threads(1)  # The count changes the bits, and `--cores` changes the count.
    agent = Agent.load(path)
    agent.require_spaces(path, *task_spaces())

    def drive(simulator: Simulator) -> np.ndarray:
        # A network gives other bits at another batch size. Padding lets a drive that is filmed
        # alone be the very one that was scored among others.
        padded = {
            key: np.resize(rows, (BATCH, rows.shape[1]))
            for key, rows in simulator.observations().items()
        }
        return agent.act(padded)[: len(simulator.stages)]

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
    files = [*result.files]
    for training in step.after["train"]:  # There is none if the settings name a checkpoint.
        title = f"{step.experiment_folder.name}: training episodes"
        plot_learning_curve(read_history(training), title, step.folder / "learning_curve.png")
        files.append("learning_curve.png")
    # The first route, however it went: a chosen one would flatter the policy.
    traffic = TrafficSettings.parse(step.settings["traffic"])
    animation = step.folder / "drive.gif"
    film(trials_of(step)[0], traffic, driver, step.settings["animation_s"], animation)
    files += [animation.name] * animation.exists()
    return dataclasses.replace(result, files=files)
