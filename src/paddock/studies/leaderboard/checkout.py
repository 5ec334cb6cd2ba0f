"""Find the parts of the user's evaluator, and refuse a set-up that cannot give a true score."""

import os
import re
from collections.abc import Collection
from pathlib import Path

from paddock.config.settings import SiteSettings
from paddock.errors import InputError
from paddock.studies.leaderboard.kinds import Launch
from paddock.studies.leaderboard.settings import EvaluatorSettings


def locate(evaluator: EvaluatorSettings, site: SiteSettings) -> Launch:
    if not evaluator.folder:
        raise InputError(
            "Setting 'evaluator.folder' is missing. Name the folder that holds leaderboard/ and "
            "scenario_runner/, such as a checkout of Bench2Drive."
        )
    folder = evaluator.folder.absolute()
    if not (script := folder / evaluator.script).is_file():
        raise InputError(
            f"There is no {script}. Set evaluator.folder to the folder that holds leaderboard/ and "
            "scenario_runner/, or evaluator.script to the evaluator's place in it."
        )
    further = [folder / each for each in evaluator.python_path]
    for path in (each for each in further if not each.exists()):
        raise InputError(f"Setting 'evaluator.python_path': there is no {path}.")
    runner = folder / evaluator.scenario_runner
    # CARLA's `agents` package comes with the server, and not with the client's wheel.
    install = [site.carla.folder.absolute() / "PythonAPI/carla"] if site.carla.folder else []
    return Launch(
        folder=folder,
        script=script,
        scenario_runner=runner,
        python_path=[script.parents[1], runner, *further, folder, *install],
        python=evaluator.container.python if evaluator.container else _python(evaluator, folder),
        container=evaluator.container,
    )


def _python(evaluator: EvaluatorSettings, folder: Path) -> str:
    python = (evaluator.python or folder / "venv/bin/python").absolute()
    if python.is_dir() or not os.access(python, os.X_OK):
        raise InputError(
            f"Setting 'evaluator.python': there is no program {python}. Name the bin/python of the "
            "evaluator's own environment, or set evaluator.container."
        )
    return str(python)


def require_scenarios(launch: Launch, types: Collection[str]) -> None:
    """The evaluator skips a scenario whose class it does not find, and still gives a score."""
    folder = launch.scenario_runner / "srunner/scenarios"
    source = "\n".join(each.read_text(errors="replace") for each in folder.glob("*.py"))
    if types and set(re.findall(r"^class (\w+)", source, re.MULTILINE)).isdisjoint(types):
        raise InputError(
            f"The evaluator would skip every scenario, as {folder} has none of the routes' types, "
            f"such as {min(types)}. Set evaluator.scenario_runner to the matching checkout."
        )
