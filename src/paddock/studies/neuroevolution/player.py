"""`paddock play`: record videos of the champion in episodes of the evaluation."""

import contextlib
from pathlib import Path

from paddock.envs.video import Video
from paddock.seeds import episode_seed
from paddock.store.steps import Step
from paddock.studies.neuroevolution import trials
from paddock.studies.neuroevolution.arenas.separate import Separate
from paddock.studies.neuroevolution.evaluation import model_and_task
from paddock.studies.playing import Films, Request


def play(request: Request) -> Films:
    request.refuse_body()
    request.refuse_other_drivers()
    step = request.open_step("evaluate")
    seed = step.settings["seed"] if request.seed is None else request.seed
    for index in request.chosen(step.settings["episodes"], "episode"):
        path = request.path(f"episode{index}")
        yield path, f"return {_record(step, seed, index, request.duration_s, path):.1f}"


def _record(step: Step, seed: int, index: int, duration_s: float, path: Path) -> float:
    """Play a whole episode and save its start as a GIF. Returns its return."""
    model, task = model_and_task(step)
    seeds = [episode_seed(seed, "evaluation", index)]
    with contextlib.closing(Separate(task, model.design, seeds, "rgb_array")) as arena:
        video = Video(arena.envs[0], task.id, duration_s)
        outcomes = trials.play(arena, model.design, [model.genes], 1, video.watch)
    video.save(path)
    return outcomes.returns.item()
