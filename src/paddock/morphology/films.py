"""Film one of a body's evaluation episodes."""

from pathlib import Path

import numpy as np
import torch
from PIL import Image

from paddock.experiment.errors import InputError
from paddock.experiment.files import save_gif
from paddock.experiment.runs import steps_on_disk
from paddock.experiment.steps import Step
from paddock.learners.agent import Agent
from paddock.morphology.episodes import evaluate
from paddock.morphology.pictures.frames import draw_frame
from paddock.morphology.records import Birth, file_of, read_generation, survivors
from paddock.morphology.selection import best_first
from paddock.morphology.settings import SelectionSettings
from paddock.morphology.worlds.herd import Herd
from paddock.morphology.worlds.tasks import CONTROL_STEP_S

_STEPS_PER_FRAME = 3


def find_body(run: Step, body_id: str | None) -> tuple[Step, str]:
    """The step in which it lived, and its id, which is the best's so far unless one is given."""
    steps = steps_on_disk(e for e in run.after["own"] if e.name.startswith("generation-"))
    bodies = {
        each["id"]: each for one in steps if one.is_finished() for each in read_generation(one)
    }
    if not (alive := survivors(bodies.values())):
        raise InputError(f"{run.experiment_folder.name} has no finished generation to film yet.")
    body_id = (
        body_id or best_first(alive, SelectionSettings.parse(run.settings["selection"]))[0]["id"]
    )
    if body_id not in bodies:
        raise InputError(
            f"There is no body '{body_id}'. The ids go from {min(bodies)} to {max(bodies)}."
        )
    if error := bodies[body_id].get("error"):
        raise InputError(f"Body {body_id} failed, and has no policy. {error}")
    return Step.load(run.folder.with_name(bodies[body_id]["step"])), body_id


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
    encoder = lifetimes.settings["algo"]["network"]["encoder"]
    agent = Agent.load(lifetimes.folder / file_of("models", body_id), encoder)
    frames: list[Image.Image] = []

    def watch(herd: Herd, running: np.ndarray) -> None:
        steps = herd.steps[episode]
        if running[episode] and steps % _STEPS_PER_FRAME == 0 and steps * CONTROL_STEP_S < seconds:
            label = f"{body_id} in {lifetimes.settings['world']}"
            frames.append(draw_frame(herd, episode, label))

    measures = evaluate(lifetimes, Birth.read(lifetimes.folder, body_id), agent, watch, seed)
    save_gif(frames, 1000 * _STEPS_PER_FRAME * CONTROL_STEP_S, path)
    return float(measures["task"][episode])
