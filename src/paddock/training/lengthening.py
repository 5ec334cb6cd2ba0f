"""Let a longer training continue a shorter one. The result is that of an unbroken run."""

import contextlib
import shutil
from collections.abc import Sequence
from pathlib import Path

from paddock.config.validation import flatten
from paddock.files import atomic_write, copy_file
from paddock.runtime import heartbeat
from paddock.store.dependencies import inherit_record
from paddock.store.events import EPISODES_TRUNCATED, NOT_REPEATABLE, read_events
from paddock.store.locks import Busy, lock
from paddock.store.steps import EVENTS_FILE, Step, steps_on_disk
from paddock.training.checkpoints import latest_paths
from paddock.training.history import HISTORY_LOG

_DECIDED = "continues.txt"


def take_over_shorter_run(step: Step, length_key: str, folders: Sequence[str] = ()) -> None:
    """Copy the checkpoints of the run that came furthest and differs only in that setting.

    `folders` are copied too. Call it before each start: it acts only once, but to its end.
    """
    if not step.may_continue or (step.folder / _DECIDED).exists():
        return
    shorter = [
        each
        for each in steps_on_disk(step.may_continue)
        if flatten(each.settings)[length_key] < flatten(step.settings)[length_key]
        and each.basis() == step.basis()
        and latest_paths(each.folder)
    ]
    source = ""
    for other in sorted(shorter, key=lambda each: latest_paths(each.folder)[-1].name, reverse=True):
        with contextlib.suppress(Busy), lock(other.folder, patience_s=0):  # It may be running.
            inherit_record(step, other)
            _copy_work(other.folder, step.folder, folders)
            source = other.folder.name
            break
    with atomic_write(step.folder / _DECIDED) as file:
        file.write(source.encode())


def copy_checkpoints(source: Path, target: Path) -> None:
    """With the files that they rest on, of every rank."""
    for folder in (source, *source.glob("rank_*/")):
        needed = [*folder.glob(HISTORY_LOG), *folder.glob("replay*/*.pth"), *latest_paths(folder)]
        for path in needed:
            copy_file(path, target / path.relative_to(source))


def _copy_work(source: Path, target: Path, folders: Sequence[str]) -> None:
    for path in (source / name for name in (*folders, "tensorboard")):
        if path.exists():
            shutil.copytree(path, target / path.name, dirs_exist_ok=True)
    copy_checkpoints(source, target)
    for event in read_events(source / EVENTS_FILE):
        if event["event"] in (NOT_REPEATABLE, EPISODES_TRUNCATED):
            heartbeat.announce_not_repeatable(event["warning"])
