"""Film an episode with the environment's own renderer."""

import itertools
from pathlib import Path

import numpy as np
from PIL import Image

from paddock.experiment.errors import InputError
from paddock.experiment.files import atomic_write
from paddock.experiment.steps import Step
from paddock.gym_tasks.episodes import play_episode, policy_of
from paddock.pool.environments import make_env
from paddock.pool.settings import EnvSettings

_FRAMES_PER_S, _LARGEST_PX = 20, (480, 480)


def film(step: Step, index: int, duration_s: float, path: Path, seed: int | None = None) -> float:
    """Play a whole episode of an evaluation and save its start as a GIF. Returns its return."""
    settings = EnvSettings.parse(step.settings["env"])
    with make_env(settings, render_mode="rgb_array") as env:
        steps_per_s = env.metadata.get("render_fps", _FRAMES_PER_S)
        every, steps = max(round(steps_per_s / _FRAMES_PER_S), 1), itertools.count()
        frames: list[Image.Image] = []

        def watch() -> None:
            if (number := next(steps)) % every == 0 and number < duration_s * steps_per_s:
                try:
                    frame = Image.fromarray(np.asarray(env.render()))
                except Exception as error:  # Each renderer has its own ways of lacking a library.
                    raise InputError(f"{settings.id} cannot be rendered here: {error}") from None
                frame.thumbnail(_LARGEST_PX)
                frames.append(frame.quantize())

        seed = step.settings["seed"] if seed is None else seed
        record = play_episode(env, policy_of(step, env), seed, index, watch)
    with atomic_write(path) as file:
        frame_ms = 1000 * every / steps_per_s
        frames[0].save(
            file, "GIF", save_all=True, append_images=frames[1:], duration=frame_ms, loop=0
        )
    return record["return"]
