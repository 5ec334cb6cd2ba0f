"""Film one of a body's evaluation episodes."""

from pathlib import Path

import numpy as np
import torch
from PIL import Image

from paddock.algos.agent import Agent
from paddock.files import save_gif
from paddock.store.steps import Step
from paddock.studies.morphology.episodes import evaluate
from paddock.studies.morphology.pictures.frames import draw_frame
from paddock.studies.morphology.records import Birth, file_of
from paddock.studies.morphology.worlds.tasks import CONTROL_STEP_S
from paddock.studies.morphology.worlds.vector_env import BodyVectorEnv

_STEPS_PER_FRAME = 3


def film(
    lifetimes: Step,
    body_id: str,
    path: Path,
    seconds: float,
    episode: int = 0,
    seed: int | None = None,
) -> float:
    """In real time. Returns the whole episode's fitness."""
    torch.set_num_threads(1)
    agent = Agent.load_for(
        lifetimes.folder / file_of("models", body_id), lifetimes.settings["algo"]
    )
    frames: list[Image.Image] = []

    def watch(envs: BodyVectorEnv, running: np.ndarray) -> None:
        steps = envs.steps[episode]
        if running[episode] and steps % _STEPS_PER_FRAME == 0 and steps * CONTROL_STEP_S < seconds:
            label = f"{body_id} in {lifetimes.settings['world']}"
            frames.append(draw_frame(envs, episode, label))

    measures = evaluate(lifetimes, Birth.read(lifetimes.folder, body_id), agent, watch, seed)
    save_gif(frames, 1000 * _STEPS_PER_FRAME * CONTROL_STEP_S, path)
    return float(measures["task"][episode])
