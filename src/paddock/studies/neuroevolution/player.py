"""`paddock play`: record videos of the champion in episodes of the evaluation."""

import contextlib
from pathlib import Path

from paddock.envs.video import Video
from paddock.store.steps import Step
from paddock.studies.neuroevolution import trials
from paddock.studies.neuroevolution.arenas.separate import Separate
from paddock.studies.neuroevolution.evaluation import model_and_task
from paddock.studies.playing import Films, Request, film_episodes


def play(request: Request) -> Films:
    return film_episodes(request, _record)


def _record(step: Step, seed: int, duration_s: float, path: Path) -> float:
    """Play a whole episode and save its start as a GIF. Returns its return."""
    model, task = model_and_task(step)
    with contextlib.closing(Separate(task, model.design, [seed], "rgb_array")) as arena:
        video = Video(arena.envs[0], task.id, duration_s)
        outcomes = trials.play(arena, model.design, [model.genes], 1, video.watch)
    video.save(path)
    return outcomes.returns.item()
