"""`paddock play`: record videos of episodes of the evaluation."""

from pathlib import Path

from paddock.envs.environments import make_env
from paddock.envs.settings import EnvSettings
from paddock.envs.video import Video
from paddock.seeds import episode_seed
from paddock.store.steps import Step
from paddock.studies.gymnasium.episodes import play_episode
from paddock.studies.gymnasium.policies import policy_to_evaluate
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
    settings = EnvSettings.parse(step.settings["env"])
    with make_env(settings, render_mode="rgb_array") as env:
        video = Video(env, settings.id, duration_s)
        own_seed = episode_seed(seed, "evaluation", index)
        record = play_episode(env, policy_to_evaluate(step, env), own_seed, video.watch)
    video.save(path)
    return record["return"]
