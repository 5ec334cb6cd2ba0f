"""`paddock clean`: list superseded work with its size, and delete it when asked."""

import contextlib
import json
from pathlib import Path
from typing import Annotated, Any

import typer

from paddock.cli.options import AsJson, NameOrAll
from paddock.config.validation import changed_keys
from paddock.runtime.slurm import jobs_of
from paddock.store.locks import holder, lock
from paddock.store.runs import (
    delete_step,
    experiment_folders,
    find_experiment,
    latest_run,
    steps_on_disk,
    superseded_steps,
    with_members,
)
from paddock.store.steps import Step


def clean(
    name: NameOrAll = None,
    delete: Annotated[bool, typer.Option("--delete", help="Delete what is listed.")] = False,
    as_json: AsJson = False,
) -> None:
    """List the steps that no published result or latest run needs, with their sizes."""
    experiments = with_members(find_experiment(name)) if name else experiment_folders()
    running = [folder for folder in experiments if holder(folder) or jobs_of(folder)]
    with contextlib.ExitStack() as locks:
        for folder in experiments if delete else []:
            if folder not in running:  # So that none can take up a step while it is deleted.
                locks.enter_context(lock(folder))
        folders = [
            folder
            for folder in superseded_steps()
            if (not name or any(each in folder.parents for each in experiments))
            and not any(each in folder.parents for each in running)
            and not holder(folder)
        ]
        steps = [_describe(folder) for folder in folders]
        for folder in folders if delete else []:
            delete_step(folder)

    total_bytes = sum(step["bytes"] for step in steps)
    if as_json:
        skipped = [folder.name for folder in running]
        report = {"steps": steps, "bytes": total_bytes, "deleted": delete, "running": skipped}
        print(json.dumps(report, indent=2))
        return
    for step in steps:
        print(f"{_size(step['bytes']):>9}  {step['folder']}  {', '.join(step['changes'])}".rstrip())
    for folder in running:
        print(f"{folder.name} is running, and was left out.")
    if not steps:
        print("Nothing is superseded.")
    elif delete:
        print(f"Deleted {_size(total_bytes)}.")
    else:
        print(f"{_size(total_bytes)} in all. To delete it, add --delete.")


def _describe(folder: Path) -> dict[str, Any]:
    files = (path for path in folder.rglob("*") if path.is_file())
    size_bytes = sum(path.lstat().st_size for path in files)
    return {"folder": str(folder), "bytes": size_bytes, "changes": _changes(folder)}


def _changes(folder: Path) -> list[str]:
    """How the settings have changed since, which tells a person what the work was."""
    if not (folder / "step.json").exists():
        return []
    old = Step.load(folder)
    if old.after.get("members"):  # It holds no work.
        return []
    run = latest_run(old.experiment_folder)
    present = [run, *steps_on_disk(run.after["own"])] if run else []
    new = next((step for step in present if step.kind == old.kind), old)
    return changed_keys(old.settings, new.settings)


def _size(size_bytes: int) -> str:
    return f"{size_bytes / 1e9:.1f} GB" if size_bytes >= 1e9 else f"{size_bytes / 1e6:.1f} MB"
