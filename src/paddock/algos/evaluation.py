"""What every study's evaluation does with the training before it."""

from pathlib import Path

import torch
from gymnasium import spaces

from paddock.algos.agent import Agent
from paddock.figures import save_figure
from paddock.store.sources import given_checkpoint
from paddock.store.steps import Step
from paddock.training.curve import plot_learning_curve
from paddock.training.history import read_history


def agent_to_evaluate(step: Step, observations: spaces.Space, actions: spaces.Space) -> Agent:
    path: Path = given_checkpoint(step, "model") or (
        step.after["train"][0] / f"model_{step.settings['model']}.pth"
    )
    torch.set_num_threads(1)  # The count changes the bits, and `--cores` changes the count.
    agent = Agent.load(path, step.settings["encoder"])
    agent.require_spaces(path, observations, actions)
    return agent


def plot_training(step: Step) -> list[str]:
    """Returns the files written: none if the settings name a checkpoint."""
    if not step.after["train"]:
        return []
    figure = plot_learning_curve(read_history(step.after["train"][0]), "Training episodes")
    return save_figure(figure, step.folder, "learning_curve")
