"""Where an experiment stands, read from its folder. It is safe while the experiment runs."""

from collections import Counter
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import Any

from paddock.runtime import slurm
from paddock.runtime.progress import Progress, read_progress
from paddock.store.builds import latest_build
from paddock.store.dependencies import CurrentFiles, in_words, read_record, reasons_for
from paddock.store.events import Event, read_events
from paddock.store.locks import holder
from paddock.store.manifest import is_published, last_manifest
from paddock.store.steps import EVENTS_FILE, Step, steps_on_disk

Status = dict[str, Any]
_RESTARTS_SHOWN, _STEPS_SHOWN = 10, 40


def read_status(folder: Path) -> Status:
    try:
        return _status_of(folder, slurm.jobs(), CurrentFiles(), [])
    except slurm.SlurmError as failure:
        return _status_of(folder, [], CurrentFiles(), [str(failure)])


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


def _in_brief(member: Status) -> str:
    """While its command runs, a member may also be waiting for cores, or have failed."""
    parts = member["steps"] or member["members"]
    states = Counter(each["state"] for each in parts)
    if failed := next((step for step in member["steps"] if step["state"] == "failed"), None):
        return f"failed at {failed['step']}"
    if member["state"] != "running":
        return member["state"]
    return ", ".join(f"{count:,} {state}" for state, count in states.items()) + (
        " (steps)" if member["steps"] else " (runs)"
    )


def format_status(status: Status) -> str:
    detail = ""
    if status["runner"] and status["state"] == "running":
        detail = ", as pid {pid} on {host}".format(**status["runner"])
    elif status["slurm_jobs"]:
        detail = " on SLURM. For the steps after these jobs, repeat the command"
    elif status["digest"]:
        detail = f", with digest {status['digest'][:16]}"
    elif status["state"] == "stopped":
        detail = ". Repeat the command to resume"
    lines = [f"{status['experiment']}: {status['state']}{detail}"]

    if len(steps := status["steps"]) > _STEPS_SHOWN:
        states = Counter(step["state"] for step in steps)
        lines.append(f"  Steps: {', '.join(f'{count:,} {key}' for key, count in states.items())}")
        steps = [step for step in steps if step["state"] not in ("finished", "waiting")]
    width = max((len(step["step"]) for step in steps), default=0)
    for step in steps:
        is_under_way = step["progress"] and step["state"] != "finished"
        progress = Progress(**step["progress"]) if is_under_way else ""
        label = f"{step['label']}  " if step["label"] else ""
        lines.append(f"  {step['step']:<{width}}  {step['state']:<11} {label}{progress}".rstrip())
        lines += [f"      {line}" for line in (step["error"] or "").splitlines()]
    width = max((len(member["experiment"]) for member in status["members"]), default=0)
    lines += [f"  {each['experiment']:<{width}}  {_in_brief(each)}" for each in status["members"]]
    lines += [f"  {line}" for line in (status["error"] or "").splitlines()]
    lines += ["  SLURM job {id} at {step}: {state}".format(**job) for job in status["slurm_jobs"]]
    if restarts := status["restarts"]:
        shown = f", the last {_RESTARTS_SHOWN}" if len(restarts) > _RESTARTS_SHOWN else ""
        lines.append(f"  Restarts: {len(restarts)}{shown}")
    for each in restarts[-_RESTARTS_SHOWN:]:
        when = datetime.fromtimestamp(each["time"])
        lines.append(f"    {when:%Y-%m-%d %H:%M:%S}  {each['process']} {each['cause']}")
    lines += [f"  Warning: {warning}" for warning in status["warnings"]]
    return "\n".join(lines)
