"""What a plan is expected to cost, told before a long command starts."""

from paddock.config.suites import SUITE
from paddock.store.cost import duration
from paddock.store.plans import Plan

_WORTH_TELLING_CORE_MIN = 10


def forecast(name: str, plan: Plan, cores: int | None) -> str | None:
    """Of the steps that are not finished, if that is much. `cores` is None on a cluster."""
    left = {
        member: [step.needs for step in each.all_steps if not step.is_finished()]
        for member, each in (plan.members or {name: plan}).items()
    }
    minutes = {member: sum(e.expected_core_minutes for e in left[member]) for member in left}
    if (total := sum(minutes.values())) < _WORTH_TELLING_CORE_MIN:
        return None
    disk_gb = sum(each.disk_mb for needs in left.values() for each in needs) / 1000
    here = f" That is {duration(total / cores)} if it keeps {cores} cores busy." if cores else ""
    lines = [
        f"{name}: expect roughly {duration(total, 'core-')} and {disk_gb:,.1f} GB of disk.{here}"
    ]
    if plan.settings.study == SUITE:
        width = max(map(len, left))
        lines += [
            f"  {member:<{width}}  {duration(minutes[member], 'core-') if needs else 'finished'}"
            for member, needs in left.items()
        ]
    return "\n".join([*lines, "Ctrl-C stops it, and the same command resumes."])
