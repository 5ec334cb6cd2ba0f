"""A status in words that fit a screen. Its JSON form leaves nothing out."""

import textwrap
from collections import Counter
from datetime import datetime

from paddock.report.status import Status
from paddock.runtime.progress import Progress

_RESTARTS_SHOWN, _PARTS_SHOWN, _ERROR_LINES, _EXPERIMENTS_SHOWN = 3, 10, 6, 9
_WIDTH = 100
_URGENCY = ("failed", "running", "queued", "interrupted", "stopped")


def format_overview(statuses: list[Status]) -> str:
    """Two lines for each experiment that is not done, and the names of the rest."""
    undone = _most_urgent([e for e in statuses if e["state"] != "done"], len(statuses))
    lines = []
    for status in undone[:_EXPERIMENTS_SHOWN]:
        lines.append(_title(status))
        if status["members"]:
            lines.append(f"  Runs: {_counted(status['members'])}")
        for step in _most_urgent(status["steps"], 1):
            cause = (step["error"] or "").strip().partition("\n")[0]
            lines.append(f"{_step_line(step, 0)}  {cause}".rstrip())
    groups = {
        "Also not done": undone[_EXPERIMENTS_SHOWN:],
        "Done, but stale": [e for e in statuses if e["state"] == "done" and e["is_stale"]],
        "Done": [e for e in statuses if e["state"] == "done" and not e["is_stale"]],
    }
    for title, group in groups.items():
        if names := ", ".join(each["experiment"] for each in group):
            lines.append(
                textwrap.shorten(f"{title} ({len(group)}): {names}", _WIDTH, placeholder=" ...")
            )
    return "\n".join([*lines, "For more: paddock status NAME, or paddock list"])


def format_status(status: Status) -> str:
    lines, steps, members = [_title(status)], status["steps"], status["members"]
    if len(steps) > _PARTS_SHOWN:
        lines.append(f"  Steps: {_counted(steps)}")
        steps = _most_urgent(steps, _PARTS_SHOWN)
    if len(members) > _PARTS_SHOWN:
        lines.append(f"  Runs: {_counted(members)}")
        members = _most_urgent(members, _PARTS_SHOWN)
    width = max((len(step["step"]) for step in steps), default=0)
    first_failed = next((step["step"] for step in steps if step["error"]), None)
    for step in steps:
        lines.append(_step_line(step, width))
        lines += _shortened(step["error"], " " * 6) if step["step"] == first_failed else []
    width = max((len(member["experiment"]) for member in members), default=0)
    lines += [f"  {each['experiment']:<{width}}  {_in_brief(each)}" for each in members]
    lines += _shortened(status["error"] or "", "  ")
    jobs = status["slurm_jobs"][:_RESTARTS_SHOWN]
    lines += ["  SLURM job {id} at {step}: {state}".format(**job) for job in jobs]
    if restarts := status["restarts"]:
        shown = f", the last {_RESTARTS_SHOWN}" if len(restarts) > _RESTARTS_SHOWN else ""
        lines.append(f"  Restarts: {len(restarts)}{shown}")
    for each in restarts[-_RESTARTS_SHOWN:]:
        when = datetime.fromtimestamp(each["time"])
        lines.append(f"    {when:%Y-%m-%d %H:%M:%S}  {each['process']} {each['cause']}")
    lines += [f"  Warning: {warning}" for warning in status["warnings"][-_RESTARTS_SHOWN:]]
    return "\n".join(lines)


def _title(status: Status) -> str:
    detail = ""
    if status["runner"] and status["state"] == "running":
        detail = ", as pid {pid} on {host}".format(**status["runner"])
    elif status["slurm_jobs"]:
        detail = " on SLURM. For the steps after these jobs, repeat the command"
    elif status["digest"]:
        detail = f", with digest {status['digest'][:16]}"
    elif status["state"] == "stopped":
        detail = ". Repeat the command to resume"
    return f"{status['experiment']}: {status['state']}{detail}"


def _step_line(step: Status, width: int) -> str:
    is_under_way = step["progress"] and step["state"] != "finished"
    progress = Progress(**step["progress"]) if is_under_way else ""
    label = f"{step['label']}  " if step["label"] else ""
    return f"  {step['step']:<{width}}  {step['state']:<11} {label}{progress}".rstrip()


def _shortened(error: str, indent: str) -> list[str]:
    """An error's log lies between its first line and its last."""
    if len(lines := error.splitlines()) > _ERROR_LINES:
        lines = [lines[0], "...", *lines[2 - _ERROR_LINES :]]
    return [indent + line for line in lines]


def _counted(parts: list[Status]) -> str:
    states = Counter(each["state"] for each in parts)
    return ", ".join(f"{count:,} {state}" for state, count in states.items())


def _most_urgent(parts: list[Status], count: int) -> list[Status]:
    def urgency(part: Status) -> int:
        """A run that waits for cores is called running too."""
        states = [part["state"], *(each["state"] for each in part.get("steps", ()))]
        return sum(2 ** (len(_URGENCY) - _URGENCY.index(e)) for e in states if e in _URGENCY)

    return sorted(filter(urgency, parts), key=urgency, reverse=True)[:count]


def _in_brief(member: Status) -> str:
    """While its command runs, a member may also be waiting for cores, or have failed."""
    if failed := next((step for step in member["steps"] if step["state"] == "failed"), None):
        return f"failed at {failed['step']}"
    if member["state"] != "running":
        return member["state"]
    unit = "steps" if member["steps"] else "runs"
    return f"{_counted(member['steps'] or member['members'])} ({unit})"
