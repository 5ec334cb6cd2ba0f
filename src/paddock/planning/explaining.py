"""Tell the user what a command is about to run, and why."""

from collections.abc import Sequence

from paddock.config.sweeps import SEPARATOR
from paddock.config.validation import changed_keys, flatten
from paddock.planning.placing import Target
from paddock.runtime import slurm
from paddock.store.builds import Build, latest_build
from paddock.store.cost import cost_of, duration
from paddock.store.dependencies import in_words, reasons_for
from paddock.store.revisions import Replacement
from paddock.store.steps import RESULTS, STORE, Step, steps_on_disk

Redone = Sequence[tuple[Step, Replacement]]
"""New revisions, each with the stale step that it replaces."""
_MOST_REDONE_UNASKED_CORE_MIN = 60


def cautions(target: Target, jobs: Sequence[slurm.Job]) -> list[str]:
    name, own = target.build.name, set(target.build.all_folders())
    reasons = sorted(filter(None, {step.not_repeatable for step in target.steps}))
    return [f"{name} is not repeatable: {reason}" for reason in reasons] + [
        f"{name}: SLURM job {job.id} is still at {job.step.name}, for earlier settings. "
        f"To end it: scancel {job.id}"
        for job in slurm.jobs_of(target.build.folder, jobs)
        if job.step not in own
    ]


def changes_since_last_run(target: Target) -> list[str]:
    """Of settings and of declared files, which give a step another key."""
    build, lines = target.build, list[str]()
    if target.members or not (earlier := latest_build(build.folder)):
        return lines
    if changes := _changes_between(earlier, build):
        lines.append(f"{build.name}: {changes}")
    for source in sorted(build.sources.keys() & earlier.sources.keys()):
        if changes := _changes_between(earlier.sources[source], build.sources[source]):
            lines.append(f"{build.name} takes its model from {source}, whose {changes}")
    return lines


def continuations(steps: Sequence[Step]) -> list[str]:
    """Of new trainings that differ from an earlier one only in being longer."""
    return [
        f"{step.experiment_folder.name}: {step.title} continues the run with a lower {key}."
        for step in steps
        if step.may_continue and not step.has_started()
        for key in step.may_differ_in
        if isinstance(length := flatten(step.settings)[key], int)
        and any(flatten(e.settings)[key] < length for e in steps_on_disk(step.may_continue))
    ]


def reasons_to_run_again(name: str, redone: Redone) -> list[str]:
    """A step that only follows another of these needs no line of its own."""
    folders, lines = {step.folder for step, _ in redone}, []
    for step, (old, changes) in redone:
        is_in_store = step.folder.parent == STORE
        owner = step.experiment_folder.name.partition(SEPARATOR)[0] if is_in_store else name
        if changes:
            again = f"{old.kind} runs again" if old.has_job else "episodes are collected again"
            lines.append(f"{owner}: {again}, as {_have_changed(changes)}.")
        elif old.has_job and folders.isdisjoint(step.earlier_folders):
            lines.append(f"{owner}: {old.kind} runs again, as a step before it has run again.")
    return list(dict.fromkeys(lines))


def too_dear_to_redo(name: str, redone: Redone) -> str | None:
    minutes = cost_of(each.old.folder for _, each in redone)["core_minutes"]
    if minutes <= _MOST_REDONE_UNASKED_CORE_MIN:
        return None
    changes = list({file: None for _, each in redone for file in each.changes})
    return (
        f"Steps that took {duration(minutes, 'core-')} are stale, as "
        f"{_have_changed(changes) if changes else 'a step before them has run again'}.\n"
        f"To run them again, add: --forcerun {RESULTS / name}/done\n"
        f"To accept them as they are: paddock keep {name}"
    )


def _have_changed(names: list[str]) -> str:
    reasons = reasons_for(names)
    return f"{in_words(reasons)} {'has' if len(reasons) == 1 else 'have'} changed"


def _changes_between(earlier: Build, build: Build) -> str:
    keys = changed_keys({"inputs": [], **earlier.settings}, build.settings)
    files = [p for p, digest in build.declared.items() if earlier.declared.get(p, digest) != digest]
    if earlier.declared and not keys:
        files += sorted(build.declared.keys() ^ earlier.declared.keys())
    told = [f"settings changed since the last run: {', '.join(keys)}"] if keys else []
    if files:
        told.append(f"files changed since the last run: {in_words(files)}")
    return "; ".join(told)
