"""A trained agent, or the user's own policy, as a driver."""

import copy
import json
from typing import Any

import numpy as np
from torch import Tensor

from paddock.algos.acting import actions_for
from paddock.algos.agent import Agent
from paddock.algos.evaluation import agent_to_evaluate
from paddock.driving.observers import ACTION_SPACE, Observer
from paddock.driving.routes.stage import Stage
from paddock.driving.scene import Scene
from paddock.driving.settings import TaskSettings
from paddock.driving.task.simulator import Simulator
from paddock.driving.task.state import Outcome
from paddock.driving.trials import BATCH, Driver, conditions_of
from paddock.errors import InputError
from paddock.store.steps import Step
from paddock.studies.own_policy import OwnPolicy


def policy_driver(step: Step) -> Driver:
    """The policy that an evaluation step scores."""
    task = TaskSettings.parse(step.settings["task"])
    observe = Observer(task, Stage.load(step.after["routes"][0]), conditions_of(step))
    if "policy" in step.settings:
        own = OwnPolicy(step, observe.space, copy.deepcopy(ACTION_SPACE))
        return _own_driver(own, task, step.settings["seed"])
    agent = agent_to_evaluate(step, observe.space, ACTION_SPACE)
    own_car, car = agent.trained_on.get("car", "generic"), conditions_of(step).car.model
    if own_car != car and not step.settings.get("allows_other_car"):
        raise InputError(
            f"The policy learnt on the {own_car} car, and this experiment's is the {car}. Set "
            f"car.model={own_car}, or evaluation.car={car} to see how it copes with the other."
        )
    own_view = json.loads(agent.trained_on.get("view", "{}"))
    if (drawing := own_view.get("drawing", "paddock")) != task.birds_eye.drawing and own_view:
        raise InputError(
            f"The policy learnt on another view. Set task.birds_eye.drawing={drawing}."
        )
    return agent_driver(agent, observe, task)


def agent_driver(agent: Agent, observe: Observer, task: TaskSettings) -> Driver:
    # A network gives other bits at another batch size, so the size is fixed. Then a drive that is
    # filmed alone is the very one that was scored among others. Images are too costly to pad.
    size = 1 if agent.layout.image_slices else BATCH
    states: dict[int, Tensor] = {}

    def drive(simulator: Simulator) -> np.ndarray:
        observations, running = observe(Scene(simulator, task.birds_eye)), _running(simulator)
        if _has_just_begun(simulator):
            states.clear()
        actions = np.zeros((len(running), 2), np.float32)
        for first in range(0, len(running), size):
            if running[rows := slice(first, first + size)].any():
                padded = {
                    key: np.resize(part[rows], (size, *part.shape[1:]))
                    for key, part in observations.items()
                }
                chosen, states[first] = actions_for(agent, padded, states.get(first))
                actions[rows] = chosen[: len(running[rows])]
        return actions

    return drive


def _own_driver(own: OwnPolicy, task: TaskSettings, seed: int) -> Driver:
    episode: Any = None

    def drive(simulator: Simulator) -> np.ndarray:
        nonlocal episode
        running, actions = _running(simulator), np.zeros((len(simulator.episodes), 2), np.float32)
        scene = Scene(simulator, task.birds_eye)
        if not running.any():
            return actions
        if _has_just_begun(simulator):
            episode = own.begin_episode(seed)
        policy, generators = episode
        # Worlds that were scored before a restart are empty, and their lengths are zero.
        with generators, np.errstate(divide="ignore", invalid="ignore"):
            given = np.asarray(policy(scene))
        if given.shape != actions.shape or not np.isfinite(given[running]).all():
            raise InputError(
                f"The policy of {own.name} must give a finite steer and pedal for each of the "
                f"scene's worlds, as an array of shape {actions.shape}, but gave {given!r:.200}."
            )
        actions[running] = given[running].clip(-1, 1)
        return actions

    return drive


def _running(simulator: Simulator) -> np.ndarray:
    return simulator.episodes["outcome"] == Outcome.RUNNING.value


def _has_just_begun(simulator: Simulator) -> bool:
    """All trials of a batch begin together."""
    return not simulator.episodes["steps"][_running(simulator)].any()
