"""What a plan is expected to cost, told before a long command starts."""

from collections.abc import Mapping
from pathlib import Path

from paddock.config.suites import SUITE
from paddock.config.sweeps import SweepOfRuns
from paddock.planning.search import FRESH_SEEDS
from paddock.store.cost import duration
from paddock.store.needs import Needs
from paddock.store.plans import Plan
from paddock.store.steps import Step

_WORTH_TELLING_CORE_MIN = 10


def forecast(
    name: str, plan: Plan, cores: int | None, corrected: Mapping[Path, Step] = {}
) -> str | None:
    """Of the steps that are not finished, if that is much. `cores` is None on a cluster.

    `corrected` has the same steps, with what earlier runs say of their needs.
    """
    parts = plan.members if plan.settings.study == SUITE else {name: plan}
    left = {member: _needs_left(each, corrected) for member, each in parts.items()}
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


def _needs_left(plan: Plan, corrected: Mapping[Path, Step]) -> list[Needs]:
    """A search's later runs are taken to be like its latest, and not to be pruned."""
    steps, settings = [step for step in plan.all_steps if not step.is_finished()], plan.settings
    if isinstance(settings, SweepOfRuns) and settings.sweep.search and not settings.runs:
        later = settings.sweep.search.trials - len(settings.trials)
        later += len(settings.sweep.seeds) or FRESH_SEEDS
        steps += later * list(plan.members.values())[-1].own
    return [corrected.get(step.folder, step).needs for step in steps]
