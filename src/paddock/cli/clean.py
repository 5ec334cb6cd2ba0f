"""`paddock clean`: list superseded work with its size, and delete it when asked."""

import contextlib
import json
import math
from typing import Annotated, Any

import typer

from paddock.cli.options import AsJson, NameOrAll
from paddock.config.validation import changed_keys
from paddock.runtime import slurm
from paddock.store.builds import (
    experiment_folders,
    find_experiment,
    latest_build,
    links_of,
    with_members,
)
from paddock.store.dependencies import CurrentFiles, read_record, reasons_for
from paddock.store.locks import holder, lock
from paddock.store.steps import STORE, Step, steps_on_disk


def clean(
    name: NameOrAll = None,
    delete: Annotated[bool, typer.Option("--delete", help="Delete what is listed.")] = False,
    as_json: AsJson = False,
) -> None:
    """List the steps that no experiment's file, published result or latest run needs."""
    from paddock.planning.adopting import require_adopted
    from paddock.planning.cleaning import delete_step, remove_links_to, superseded_steps
    from paddock.report.studies import STUDIES

    require_adopted()
    experiments = with_members(find_experiment(name)) if name else experiment_folders()
    # With the lock, no command can take up a step while it is deleted.
    with lock(STORE, math.inf) if delete and STORE.exists() else contextlib.nullcontext():
        jobs = slurm.jobs()
        busy = [each for each in experiment_folders() if holder(each) or slurm.jobs_of(each, jobs)]
        running = [folder for folder in experiments if folder in busy]
        linked = {link.resolve() for folder in experiments for link in links_of(folder)}
        unneeded = [
            step
            for step in (superseded_steps(STUDIES, busy) if STORE.exists() else [])
            if (not name or step.folder.resolve() in linked)
            and not (holder(step.folder) or any(job.step == step.folder for job in jobs))
        ]
        present = CurrentFiles()
        steps = [_describe(step, present) for step in unneeded]
        if delete:
            remove_links_to({step.folder.resolve() for step in unneeded})
            for each in unneeded:
                delete_step(each)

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


def _describe(step: Step, present: CurrentFiles) -> dict[str, Any]:
    files = (path.lstat() for path in step.folder.rglob("*") if path.is_file())
    size_bytes = sum({each.st_ino: each.st_size for each in files}.values())
    return {"folder": str(step.folder), "bytes": size_bytes, "changes": _changes(step, present)}


def _changes(old: Step, present: CurrentFiles) -> list[str]:
    """The settings or files that have changed since, which tell a person what the work was."""
    build = latest_build(old.experiment_folder)
    alike = [each for each in build.own if each.name.startswith(f"{old.kind}-")] if build else []
    new = next(iter(steps_on_disk(alike[:1])), old)
    files = reasons_for(present.differences(read_record(old.folder)))
    return [*changed_keys(old.settings, new.settings), *files]


def _size(size_bytes: int) -> str:
    return f"{size_bytes / 1e9:.1f} GB" if size_bytes >= 1e9 else f"{size_bytes / 1e6:.1f} MB"
