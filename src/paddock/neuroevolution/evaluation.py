"""The evaluation job: test the champion on fresh episodes, and draw the pictures."""

import contextlib
from pathlib import Path
from statistics import fmean, pstdev
from typing import Any

import numpy as np

from paddock.experiment.errors import InputError, PaddockError
from paddock.experiment.figures import save_figure
from paddock.experiment.files import hash_json, read_json, write_json
from paddock.experiment.progress import ProgressMeter
from paddock.experiment.seeds import derive_seed
from paddock.experiment.steps import Result, Step
from paddock.learners.history import read_history
from paddock.neuroevolution.arenas.separate import Separate, make_task
from paddock.neuroevolution.pictures import draw_network, plot_fitness
from paddock.neuroevolution.policies.model import Model
from paddock.neuroevolution.settings import TaskSettings
from paddock.neuroevolution.trials import play, player, try_one
from paddock.parallel.lead import in_this_process
from paddock.pool.film import Film
from paddock.supervisor import pulse

RECORDS_FORMAT = 1
_EPISODES_AT_ONCE = 20


def _model_and_task(step: Step) -> tuple[Model, TaskSettings]:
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


def _episode_seed(seed: int, index: int) -> int:
    """As in the Gymnasium study, so that its learners meet the same starts."""
    return derive_seed(seed, "evaluation", index)


def evaluate(step: Step) -> Result:
    model, task = _model_and_task(step)
    records = _test(step, model, task)
    write_json(step.folder / "records.json", {"format": RECORDS_FORMAT, "episodes": records})
    returns = [record["return"] for record in records]
    metrics = {
        "test_return": fmean(returns),
        "test_deviation": pstdev(returns),
        "test_length": fmean(record["length"] for record in records),
        "test_episodes": len(records),
    }

    [evolution], name = step.earlier("evolve"), step.experiment_folder.name
    target = evolution.settings["evolution"]["target_return"]
    title, files = f"{name}: {task.id}", ["records.json"]
    history = read_history(evolution.folder)
    fitness = plot_fitness(history, metrics["test_return"], target, title)
    files += save_figure(fitness, step.folder, "fitness")
    if model.design.hidden_sizes is None:
        files += save_figure(draw_network(model, title), step.folder, "network")
    rounded = {key: round(value, 3) for key, value in metrics.items()}
    return Result(hash_json(records), rounded, files)


def _test(step: Step, model: Model, task: TaskSettings) -> list[dict[str, Any]]:
    """The records are stored as they come, so a restart plays only the rest."""
    count, path = step.settings["episodes"], step.folder / "episodes.json"
    records = read_json(path) if path.exists() else []
    meter = ProgressMeter(step.folder, len(records), count, "episodes")
    map_tasks = in_this_process(player(task, model.design))
    pulse.report_progress(len(records))
    while indices := range(count)[len(records) :][:_EPISODES_AT_ONCE]:
        seeds = [_episode_seed(step.settings["seed"], index) for index in indices]
        returns, lengths = try_one(map_tasks, model.genes, seeds, _EPISODES_AT_ONCE)
        for index, [total], [length] in zip(indices, returns, lengths, strict=True):
            if not np.isfinite(total):
                raise PaddockError(f"{task.id} gave test episode {index} a return of {total}.")
            records.append({"index": index, "return": float(total), "length": int(length)})
        write_json(path, records)
        pulse.report_progress(len(records))
        meter.report(len(records))
    return records


def film(step: Step, index: int, duration_s: float, path: Path, seed: int | None = None) -> float:
    """Play a whole episode of an evaluation and save its start as a GIF. Returns its return."""
    model, task = _model_and_task(step)
    seeds = [_episode_seed(step.settings["seed"] if seed is None else seed, index)]
    with contextlib.closing(Separate(task, model.design, seeds, "rgb_array")) as arena:
        frames = Film(arena.envs[0], task.id, duration_s)
        outcomes = play(arena, model.design, [model.genes], 1, frames.watch)
    frames.save(path)
    return outcomes.returns.item()
