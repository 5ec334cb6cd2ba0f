"""A study of one quick step, whose score is highest where x is 0.3."""

import time
from pathlib import Path

import paddock


class PeakSettings(paddock.ExperimentSettings):
    x: float = 1.0


def plan(steps_folder, composed):
    settings = PeakSettings.parse(composed)
    planner = paddock.Planner(steps_folder, settings.site)
    planner.add("height", {"seed": settings.seed, "x": settings.x}, paddock.Needs(memory_mb=100))
    return paddock.Plan(settings, [], planner.own)


def height_at(settings):
    return settings["seed"] / 100 - abs(settings["x"] - 0.3)


def measure(step):
    if step.experiment_folder.name.endswith(("002", "003")):  # Tests disturb the second wave.
        while Path("hold").exists():
            print("held", flush=True)
            time.sleep(0.1)
        if Path("fail").exists():
            raise paddock.PaddockError("It was told to fail.")
    height = height_at(step.settings)
    return paddock.Result(paddock.hash_json(height), {"height": height})


STUDY = paddock.Study("Peak", plan, paddock.Score("height"))
