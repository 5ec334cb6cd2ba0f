"""Where an experiment stands, read from its folder. It is safe while the experiment runs."""

from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Any

from paddock.runtime import slurm
from paddock.runtime.progress import read_progress
from paddock.store.builds import latest_build
from paddock.store.dependencies import CurrentFiles, in_words, read_record, reasons_for
from paddock.store.events import Event, read_events
from paddock.store.locks import holder
from paddock.store.manifest import is_published, last_manifest
from paddock.store.steps import EVENTS_FILE, Step, steps_on_disk

Status = dict[str, Any]


def read_statuses(folders: list[Path]) -> list[Status]:
    present, jobs, warnings = CurrentFiles(), [], []
    try:
        jobs = slurm.jobs()
    except slurm.SlurmError as failure:
        warnings = [str(failure)]
    return [_status_of(each, jobs, present, warnings) for each in folders]


def _status_of(
    folder: Path, all_jobs: list[slurm.Job], present: CurrentFiles, warnings: list[str]
) -> Status:
    run, runner, jobs = latest_build(folder), holder(folder), slurm.jobs_of(folder, all_jobs)
    steps = [e for e in steps_on_disk([*run.shared, *run.own] if run else []) if e.has_job]
    events = [each for step in steps for each in _events_of(step)]
    warnings = [*(each["warning"] for each in events if "warning" in each), *warnings]
    counts = Counter((each["step"], each["event"]) for each in events)
    described = [_describe(step, counts, all_jobs) for step in steps]

    names = run.members if run else {}
    members = [_status_of(folder.with_name(name), all_jobs, present, []) for name in names]
    manifest, error = last_manifest(folder), run.error() if run else None
    is_done = run is not None and is_published(run) and all(e["state"] == "done" for e in members)
    # A member that is done stays locked until the whole command ends.
    if (runner and not is_done) or jobs or any(each["state"] == "running" for each in members):
        state = "running"
    elif is_done:
        state = "done"
    elif error or any(step["state"] == "failed" for step in [*described, *members]):
        state = "failed"
    else:
        state = "stopped" if run else "not started"
    if changes := _changes_since(run.steps_behind() if run else [], present):
        warnings.append(
            f"Changed since its steps ran: {in_words(changes)}. The next command runs them again, "
            f"unless you accept them with `paddock keep {folder.name}`."
        )
    return {
        "experiment": folder.name,
        "state": state,
        "is_stale": bool(changes),
        "runner": runner._asdict() if runner else None,
        "slurm_jobs": [{"id": job.id, "state": job.state, "step": job.step.name} for job in jobs],
        "digest": manifest["digest"] if manifest and is_done else None,
        "steps": described,
        "members": members,
        "error": error,
        "restarts": [
            {key: each[key] for key in ("time", "step", "process", "cause")}
            for each in sorted(events, key=lambda event: event["time"])
            if each["event"] == "restarted"
        ],
        "warnings": list(dict.fromkeys(warnings)),
    }


def _events_of(step: Step) -> list[Event]:
    return [each | {"step": step.folder.name} for each in read_events(step.folder / EVENTS_FILE)]


def _changes_since(steps: list[Step], present: CurrentFiles) -> list[str]:
    records = (read_record(step.folder) for step in steps)
    names = {e for one in records for e in present.differences(one) if not present.is_kept(one, e)}
    return reasons_for(sorted(names))


def _describe(
    step: Step, events: Counter[tuple[str, str]], jobs: list[slurm.Job]
) -> dict[str, Any]:
    progress, error = read_progress(step.folder), None
    if step.is_finished():
        state = "finished"
    elif holder(step.folder):
        state = "running"
    elif any(job.step == step.folder for job in jobs):
        state = "queued"
    elif error := step.error():
        state = "failed"
    else:
        state = "interrupted" if progress else "waiting"
    left_s = progress.left_s if progress and state != "finished" else None
    return {
        "step": step.folder.name,
        "label": step.label,
        "state": state,
        "progress": asdict(progress) if progress else None,
        "left_s": left_s and round(left_s, 1),
        "restarts": events[step.folder.name, "restarted"],
        "requeues": events[step.folder.name, "requeued"],
        "error": error,
    }
