"""Film an episode of an evaluation."""

from pathlib import Path

from paddock.experiment.steps import Step
from paddock.gym_tasks.episodes import play_episode, policy_of
from paddock.pool.environments import make_env
from paddock.pool.film import Film
from paddock.pool.settings import EnvSettings


def film(step: Step, index: int, duration_s: float, path: Path, seed: int | None = None) -> float:
    """Play a whole episode of an evaluation and save its start as a GIF. Returns its return."""
    settings = EnvSettings.parse(step.settings["env"])
    seed = step.settings["seed"] if seed is None else seed
    with make_env(settings, render_mode="rgb_array") as env:
        frames = Film(env, settings.id, duration_s)
        record = play_episode(env, policy_of(step, env), seed, index, frames.watch)
    frames.save(path)
    return record["return"]
