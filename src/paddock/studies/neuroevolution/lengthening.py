"""Let a run with more generations go on from a finished one with fewer, to the same bits."""

import shutil

from paddock.config.user_modules import kept_modules
from paddock.config.validation import flatten
from paddock.files import copy_file
from paddock.store.runs import steps_on_disk
from paddock.store.steps import Step
from paddock.training.checkpoints import latest_paths

_LENGTH = "evolution.generations"


def take_over_shorter_run(step: Step) -> None:
    """Copy the last checkpoint of the longest that differs in nothing else, if there is one."""
    shorter = [
        other
        for other in steps_on_disk(step.folder.parent.glob(f"{step.kind}-*"))
        if _length(other) < _length(step)
        and _all_but_length(other) == _all_but_length(step)
        and other.is_finished()
        and latest_paths(other.folder)
    ]
    if shorter:
        source = max(shorter, key=_length).folder
        for path in (source / "models", source / "tensorboard"):
            if path.exists():
                shutil.copytree(path, step.folder / path.name, dirs_exist_ok=True)
        copy_file(newest := latest_paths(source)[-1], step.folder / newest.name)


def _length(step: Step) -> int:
    return flatten(step.settings)[_LENGTH]


def _all_but_length(step: Step) -> object:
    return flatten(step.settings) | {_LENGTH: 0}, kept_modules(step.folder), step.code_versions()
