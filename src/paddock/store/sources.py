"""Settings that name a model: another experiment's, or any checkpoint that was kept."""

from pathlib import Path
from typing import NamedTuple

from paddock.config.sweeps import SEPARATOR
from paddock.errors import InputError, suggestion
from paddock.files import copy_file
from paddock.store.plans import Plan
from paddock.store.steps import RESULTS, Step

MODEL_FILE = "model_final.pth"
ANOTHER_EXPERIMENT = "model of another experiment"
"""The kind of a step that only stands for that experiment's, until the plans are joined."""
EXPERIMENTS = Path("config/experiment")


class Source(NamedTuple):
    """A model, as the `files` and `after` of the step that takes it. One of them is empty."""

    files: dict[str, list[Path]]
    after: dict[str, list[Step]]


def find_model(key: str, role: str, given: Path | None, experiment_folder: Path) -> Source:
    """`given` is a `model_*.pth` file, or the name of an experiment, for its final model."""
    if given is None:
        return Source({}, {})
    if given.suffix == ".pth":
        others = sorted(each.name for each in given.parent.glob("*.pth"))
        path, remedy = given, f"That folder has {', '.join(others) or 'no checkpoints'}."
    elif len(given.parts) > 1:
        raise InputError(f"Setting '{key}': give a .pth file or an experiment's name: {given}.")
    elif any(
        (EXPERIMENTS / f"{name}.yaml").is_file()
        for name in (given.name, given.name.partition(SEPARATOR)[0])
    ):
        folder = RESULTS / given / f"{given}-"
        return Source({}, {role: [Step(folder, ANOTHER_EXPERIMENT, {}, {}, {})]})
    else:  # Its results may be all that is left of it.
        known = [each.stem for each in EXPERIMENTS.glob("*.yaml")]
        path = RESULTS / given / MODEL_FILE
        remedy = f"Nor is there an experiment {given}. {suggestion(given.name, known)}"
    if not path.is_file():
        if copies := sorted(map(str, experiment_folder.glob("steps/*/given_*.pth"))):
            remedy += f" To resume an earlier run, name its copy: {', '.join(copies)}"
        raise InputError(f"Setting '{key}': there is no {path}. {remedy}")
    if path.parent.resolve() == experiment_folder.resolve():
        raise InputError(
            f"Setting '{key}': this run would replace {path}. Name the original, in "
            f"{experiment_folder / 'steps'}/train-*/, or give this run its own experiment file."
        )
    return Source({role: [path]}, {})


def experiments_named_by(step: Step) -> dict[Path, str]:
    """The stand-ins among its earlier steps, each with the name of its experiment."""
    return {each: each.parent.name for each in step.earlier_folders if each.name.endswith("-")}


def step_with_model(plan: Plan) -> Step | None:
    found = (step for step in plan.own if MODEL_FILE in step.outputs and not step.is_intermediate)
    return next(found, None)


def keep_given_checkpoints(step: Step) -> None:
    """The run that they belong to may replace or delete them while this one is under way."""
    for role, paths in step.files.items():
        if [path.suffix for path in paths] == [".pth"] and not _copy_of(step, role).exists():
            copy_file(paths[0], _copy_of(step, role))


def given_checkpoint(step: Step, role: str) -> Path | None:
    """The model that a step takes in this role, from a file or from an earlier step."""
    if role in step.files:
        return _copy_of(step, role)
    return step.after[role][0] / MODEL_FILE if step.after.get(role) else None


def _copy_of(step: Step, role: str) -> Path:
    return step.folder / f"given_{role}.pth"
