"""The evaluation job: test the champion on fresh episodes, and draw the pictures."""

import contextlib
import dataclasses
from collections.abc import Sequence

from paddock.errors import InputError
from paddock.figures import save_figure
from paddock.runtime.records import Record
from paddock.store.steps import Result, Step
from paddock.studies.neuroevolution.arenas.separate import make_task
from paddock.studies.neuroevolution.pictures import draw_network, plot_fitness
from paddock.studies.neuroevolution.policies.model import Model
from paddock.studies.neuroevolution.settings import TaskSettings
from paddock.studies.neuroevolution.trials import arena_for, play
from paddock.training.evaluator import POLICY, evaluate_episodes
from paddock.training.history import read_history

_EPISODES_AT_ONCE = 20


def model_and_task(step: Step) -> tuple[Model, TaskSettings]:
    model = Model.load(step.after["evolve"][0] / f"model_{step.settings['model']}.npz")
    task, design = TaskSettings.parse(step.settings["env"]), model.design
    with contextlib.closing(make_task(task)) as env:
        if (env.observation_space, env.action_space) != (
            design.observation_space,
            design.action_space,
        ):
            raise InputError(
                f"Setting 'evaluation.arguments' gives {task.id} other spaces than training had: "
                f"{env.observation_space} and {env.action_space}."
            )
    return model, task


def evaluate(step: Step) -> Result:
    model, task = model_and_task(step)

    def play_all(seeds: Sequence[int]) -> list[Record]:
        """Each episode is played as its own member, so its result is bit-identical in any batch."""
        with contextlib.closing(arena_for(task, model.design, seeds)) as arena:
            returns, lengths = play(arena, model.design, [model.genes] * len(seeds), 1)
        return [
            {"return": float(total), "length": int(length), "info": info}
            for [total], [length], info in zip(returns, lengths, arena.infos, strict=True)
        ]

    # Every episode has a new environment, so none depends on the earlier ones.
    players = {POLICY: lambda _: contextlib.nullcontext(play_all)}
    result = evaluate_episodes(step, players, _EPISODES_AT_ONCE)

    [evolution] = step.earlier("evolve")
    target = evolution.settings["evolution"]["target_return"]
    title, files = task.id, [*result.files]
    history = read_history(evolution.folder)
    fitness = plot_fitness(history, result.metrics["test_return"], target, title)
    files += save_figure(fitness, step.folder, "fitness")
    if model.design.hidden_sizes is None:
        files += save_figure(draw_network(model, title), step.folder, "network")
    return dataclasses.replace(result, files=files)
