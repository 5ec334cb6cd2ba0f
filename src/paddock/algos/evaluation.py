"""What every study's evaluation does with the training before it."""

from pathlib import Path

import torch
from gymnasium import spaces

from paddock.algos.agent import Agent
from paddock.figures import save_figure
from paddock.store.sources import given_checkpoint
from paddock.store.steps import Step
from paddock.training.curve import plot_learning_curve, plot_validation
from paddock.training.history import ANCESTORS_FILE, HISTORY_FILE, VALIDATION_FILE, read_history


def agent_of(step: Step, model: str | None = None) -> tuple[Agent, Path]:
    """That which an evaluation step scores, or another `model` of its training. With its file."""
    path = given_checkpoint(step, "model") or (
        step.after["train"][0] / f"model_{model or step.settings['model']}.pth"
    )
    return Agent.load(path, step.settings["encoder"], step.settings.get("learner")), path


def agent_to_evaluate(step: Step, observations: spaces.Space, actions: spaces.Space) -> Agent:
    torch.set_num_threads(1)  # The count changes the bits, and `--cores` changes the count.
    agent, path = agent_of(step)
    agent.require_spaces(path, observations, actions)
    return agent


def plot_training(step: Step) -> list[str]:
    """Returns the files written: none if the settings name a checkpoint."""
    if not step.after["train"]:
        return []
    [folder] = step.after["train"]
    history, ancestors, validations = (
        read_history(folder, name) if (folder / name).exists() else []
        for name in (HISTORY_FILE, ANCESTORS_FILE, VALIDATION_FILE)
    )
    figure = plot_learning_curve(history, "Training episodes", ancestors)
    files = save_figure(figure, step.folder, "learning_curve")
    if validations:
        files += save_figure(plot_validation(validations), step.folder, "validation_curve")
    return files
