"""A study of two quick steps: a sum, and that sum scaled."""

import time
from pathlib import Path

import paddock


class SumsSettings(paddock.ExperimentSettings):
    factor: int = 1
    divisor: int = 1


def plan(steps_folder, composed):
    settings = SumsSettings.parse(composed)
    planner, needs = paddock.Planner(steps_folder, settings.site), paddock.Needs(memory_mb=100)
    added = planner.add("add", {"seed": settings.seed, "divisor": settings.divisor}, needs)
    planner.add("scale", {"factor": settings.factor}, needs, after={"sum": [added]})
    return paddock.Plan(settings, [], planner.own)


def add(step):
    with (step.folder / "attempts.txt").open("a") as file:
        file.write("begun\n")
    while Path("hold").exists():  # A test keeps the step at work.
        time.sleep(0.02)
    import terms

    total = (terms.total("bonus.txt") + step.settings["seed"]) / step.settings["divisor"]
    (step.folder / "sum.txt").write_text(str(total))
    return paddock.Result(paddock.hash_json(total), {"sum": total}, ["sum.txt"])


def scale(step):
    [added] = step.earlier("sum")
    scaled = added.result().metrics["sum"] * step.settings["factor"]
    return paddock.Result(paddock.hash_json(scaled), {"scaled": scaled})


STUDY = paddock.Study("Sums", plan, paddock.Score("scaled"))
