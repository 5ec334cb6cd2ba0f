"""What is on disk of each experiment: the steps of its latest run, and those that were replaced."""

import itertools
import shutil
from collections.abc import Iterable
from pathlib import Path

from paddock.errors import InputError, suggestion
from paddock.files import atomic_write
from paddock.store.manifest import read_manifest
from paddock.store.steps import MARKER, RESULTS, Step

_LATEST = "steps/latest"


def experiment_folders() -> list[Path]:
    return sorted(path.parent for path in RESULTS.glob("*/steps"))


def find_experiment(name: str) -> Path:
    folders = {folder.name: folder for folder in experiment_folders()}
    if name not in folders:
        raise InputError(
            f"Nothing has been run as '{name}' in {RESULTS.resolve()}. {suggestion(name, folders)}"
        )
    return folders[name]


def note_latest_run(publishing: Step) -> None:
    with atomic_write(publishing.experiment_folder / _LATEST) as file:
        file.write(publishing.folder.name.encode())


def latest_run(experiment_folder: Path) -> Step | None:
    """The publishing step of the latest command, which need not have finished."""
    if not (pointer := experiment_folder / _LATEST).exists():
        return None
    folder = pointer.with_name(pointer.read_text())
    return Step.load(folder) if (folder / "step.json").exists() else None


def steps_on_disk(folders: Iterable[Path]) -> list[Step]:
    """Those that nobody has deleted."""
    return [Step.load(folder) for folder in folders if (folder / "step.json").exists()]


def with_members(experiment_folder: Path) -> list[Path]:
    """It, and all the runs and experiments of a sweep or suite."""
    members = run.after["members"] if (run := latest_run(experiment_folder)) else []
    return [experiment_folder, *(e for each in members for e in with_members(each.parents[1]))]


def steps_behind(publishing: Step) -> list[Step]:
    """All that a publishing step rests on, also through its members."""
    steps = steps_on_disk([*publishing.after["own"], *publishing.after["shared"]])
    for member in steps_on_disk(publishing.after["members"]):
        steps += steps_behind(member)
    return list({step.folder: step for step in steps}.values())


def superseded_steps() -> list[Path]:
    """The folders that no experiment needs for its published results or its latest run."""
    needed: set[Path] = set()
    for experiment in experiment_folders():
        roots = [run.folder] if (run := latest_run(experiment)) else []
        if manifest := read_manifest(experiment):
            roots.append(experiment / "steps" / manifest["published_by"])
        for root in roots:
            _add_with_sources(root, needed)
    folders = [*RESULTS.glob("*/steps/*-*/"), *RESULTS.glob("*/data/*-*/")]
    if not (RESULTS / "routes").is_symlink():  # Elsewhere, other repositories may use them too.
        folders += RESULTS.glob("routes/*-*/")
    return sorted(each for each in folders if each.is_dir() and each.resolve() not in needed)


def _add_with_sources(folder: Path, needed: set[Path]) -> None:
    if folder.resolve() in needed:
        return
    needed.add(folder.resolve())
    if (folder / "step.json").exists():
        step = Step.load(folder)
        # A checkpoint or route file that the settings name may lie in another step's folder.
        holders = [path.parent for paths in step.files.values() for path in paths]
        holders += map(Path, filter(None, [step.context.get("data")]))  # Episodes, made or read.
        for earlier in itertools.chain(holders, *step.after.values()):
            _add_with_sources(earlier, needed)


def delete_step(folder: Path) -> None:
    """What says that the step is finished goes first, in case the rest is interrupted."""
    for name in (MARKER, "result.json"):
        (folder / name).unlink(missing_ok=True)
    shutil.rmtree(folder)
