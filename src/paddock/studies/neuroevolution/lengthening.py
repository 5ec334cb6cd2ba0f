"""Let a run with more generations continue a finished one with fewer. The result is the same."""

import shutil

from paddock.files import copy_file
from paddock.store.dependencies import inherit_record
from paddock.store.steps import Step, steps_on_disk
from paddock.training.checkpoints import latest_paths


def take_over_shorter_run(step: Step) -> None:
    """Copy the last checkpoint of the longest that differs in nothing else, if there is one."""
    others = steps_on_disk(step.may_continue)
    if shorter := [e for e in others if _length(e) < _length(step) and latest_paths(e.folder)]:
        inherit_record(step, longest := max(shorter, key=_length))
        source = longest.folder
        for path in (source / "models", source / "tensorboard"):
            if path.exists():
                shutil.copytree(path, step.folder / path.name, dirs_exist_ok=True)
        copy_file(newest := latest_paths(source)[-1], step.folder / newest.name)


def _length(step: Step) -> int:
    return step.settings["evolution"]["generations"]
