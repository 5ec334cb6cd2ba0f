"""Settings that name a checkpoint: of another experiment, or any that was kept."""

from pathlib import Path

from paddock.errors import InputError
from paddock.files import copy_file
from paddock.store.manifest import read_manifest
from paddock.store.steps import RESULTS, Step


def find_checkpoint(key: str, given: Path, experiment_folder: Path) -> Path:
    """`given` is a `model_*.pth` file, or the name of an experiment, for its final model."""
    if given.suffix != ".pth":
        if len(given.parts) > 1:
            raise InputError(f"Setting '{key}': give a .pth file or an experiment's name: {given}.")
        path = RESULTS / given / "model_final.pth"
        remedy = f"Is experiment {given} finished? Build it first, with a command of its own."
        if runs := list((read_manifest(path.parent) or {}).get("members", [])):
            remedy = f"{given} has no model of its own. Name one of its runs, such as {runs[0]}."
    else:
        others = sorted(each.name for each in given.parent.glob("*.pth"))
        path, remedy = given, f"That folder has {', '.join(others) or 'no checkpoints'}."
    if not path.is_file():
        if copies := sorted(map(str, experiment_folder.glob("steps/*/given_*.pth"))):
            remedy += f" To resume an earlier run, name its copy: {', '.join(copies)}"
        raise InputError(f"Setting '{key}': there is no {path}. {remedy}")
    if path.parent.resolve() == experiment_folder.resolve():
        raise InputError(
            f"Setting '{key}': this run would replace {path}. Name the original, in "
            f"{experiment_folder / 'steps'}/train-*/, or give this run its own experiment file."
        )
    return path


def keep_given_checkpoints(step: Step) -> None:
    """The run that they belong to may replace or delete them while this one is under way."""
    for role, paths in step.files.items():
        if [path.suffix for path in paths] == [".pth"] and not _copy_of(step, role).exists():
            copy_file(paths[0], _copy_of(step, role))


def given_checkpoint(step: Step, role: str) -> Path | None:
    return _copy_of(step, role) if role in step.files else None


def _copy_of(step: Step, role: str) -> Path:
    return step.folder / f"given_{role}.pth"
