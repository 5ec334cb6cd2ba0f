"""`paddock play`: record videos of episodes of the evaluation."""

from pathlib import Path

from paddock.envs.environments import make_env
from paddock.envs.settings import EnvSettings
from paddock.envs.video import Video
from paddock.store.steps import Step
from paddock.studies.gymnasium.episodes import play_episode
from paddock.studies.gymnasium.policies import policy_to_evaluate
from paddock.studies.playing import Films, Request, film_episodes


def play(request: Request) -> Films:
    return film_episodes(request, _record)


def _record(step: Step, seed: int, duration_s: float, path: Path) -> float:
    """Play a whole episode and save its start as a GIF. Returns its return."""
    settings = EnvSettings.parse(step.settings["env"])
    with make_env(settings, render_mode="rgb_array") as env:
        video = Video(env, settings.id, duration_s)
        record = play_episode(env, policy_to_evaluate(step, env), seed, video.watch)
    video.save(path)
    return record["return"]
