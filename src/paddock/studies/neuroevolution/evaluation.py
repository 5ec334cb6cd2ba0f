"""The evaluation job: test the champion on fresh episodes, and draw the pictures."""

import contextlib

from paddock.errors import InputError
from paddock.figures import save_figure
from paddock.files import hash_json
from paddock.runtime import heartbeat
from paddock.runtime.parallel.driver import in_this_process
from paddock.runtime.records import Record, RecordStore
from paddock.store.steps import Result, Step
from paddock.studies.neuroevolution.arenas.separate import make_task
from paddock.studies.neuroevolution.pictures import draw_network, plot_fitness
from paddock.studies.neuroevolution.policies.model import Model
from paddock.studies.neuroevolution.settings import TaskSettings
from paddock.studies.neuroevolution.trials import player, try_one
from paddock.training.history import read_history
from paddock.training.returns import (
    RECORDS_FILE,
    episode_seed,
    metrics_of,
    require_finite_return,
    write_records,
)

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
    write_records(step.folder, records := _test(step, model, task))
    metrics = metrics_of(records)

    [evolution], name = step.earlier("evolve"), step.experiment_folder.name
    target = evolution.settings["evolution"]["target_return"]
    title, files = f"{name}: {task.id}", [RECORDS_FILE]
    history = read_history(evolution.folder)
    fitness = plot_fitness(history, metrics["test_return"], target, title)
    files += save_figure(fitness, step.folder, "fitness")
    if model.design.hidden_sizes is None:
        files += save_figure(draw_network(model, title), step.folder, "network")
    return Result(hash_json(records), metrics, files)


def _test(step: Step, model: Model, task: TaskSettings) -> list[Record]:
    store = RecordStore(step.folder, "episodes", step.settings["episodes"])
    map_tasks, missing = in_this_process(player(task, model.design)), store.missing()
    heartbeat.report_progress(store.done)
    for first in range(0, len(missing), _EPISODES_AT_ONCE):
        indices = missing[first : first + _EPISODES_AT_ONCE]
        seeds = [episode_seed(step.settings["seed"], index) for index in indices]
        returns, lengths = try_one(map_tasks, model.genes, seeds, _EPISODES_AT_ONCE)
        for index, [total], [length] in zip(indices, returns, lengths, strict=True):
            require_finite_return(task.id, index, total)
            store.add(index, {"index": index, "return": float(total), "length": int(length)})
    return store.read()
