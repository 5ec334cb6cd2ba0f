"""Describe a plan's steps on disk, for Snakemake to run."""

import contextlib
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from paddock.config.user_modules import keep_modules
from paddock.config.validation import changed_keys, flatten
from paddock.errors import InputError
from paddock.runtime import slurm
from paddock.runtime.resources import fit_to_partition
from paddock.runtime.site import link_elsewhere
from paddock.store.locks import Busy, lock
from paddock.store.manifest import is_published
from paddock.store.provenance import code_version
from paddock.store.publishing import is_milestone_stale
from paddock.store.runs import latest_run, note_latest_run, steps_behind
from paddock.store.sources import keep_given_checkpoints
from paddock.store.steps import RESULTS, Step
from paddock.studies.study import Plan

_HELD_UNTIL_EXIT = contextlib.ExitStack()


class Prepared(NamedTuple):
    publishing: Step
    own: list[Step]
    under_way: set[Path]
    """The steps that SLURM jobs of an earlier command are still to finish."""
    is_current: bool
    """Nothing is left to do."""


@dataclass
class Preparer:
    """For all the targets of one command."""

    tell: Callable[[str], None]
    overrides: str = ""
    dry_run: bool = False
    for_slurm: bool = False
    prepared: dict[str, Prepared] = field(default_factory=dict)
    """By name. A sweep or a suite comes after its members."""

    def prepare(self, name: str, plan: Plan) -> Prepared:
        """Take the locks of a target and its members, and describe their steps on disk."""
        prepared = self._prepare(name, plan)
        self._require_settled_sources()
        if warning := code_change_warning(steps_behind(prepared.publishing)):
            self.tell(f"{name}: {warning}")
        return prepared

    def _require_settled_sources(self) -> None:
        """A step is named by the model that it is given, so that must be final by now."""
        changing = {RESULTS / name for name, each in self.prepared.items() if not each.is_current}
        for name, each in self.prepared.items():
            given = (path for step in each.own for paths in step.files.values() for path in paths)
            for source in changing & {path.parent for path in given} - {RESULTS / name}:
                raise InputError(
                    f"{name} starts from a result of {source.name}, which this command would "
                    f"change. Build {source}/done first, with the same overrides."
                )

    def _prepare(self, name: str, plan: Plan) -> Prepared:
        if name in self.prepared:
            return self.prepared[name]
        folder = _claim(name, plan)
        members = [self._prepare(*each) for each in plan.members.items()]
        publishing = self._publishing_step(folder, plan, members)
        under_way = self._steps_under_way(folder, plan)
        steps = [*plan.shared, *plan.own]
        stale = {s.folder for s in steps if "milestone" in s.context and is_milestone_stale(s)}
        if self.for_slurm and plan.own:
            slurm.note_use(folder)
            for step in plan.own:
                fit_to_partition(step)
        for step in steps:
            if step.folder in under_way:  # Its job reads it, perhaps after days in the queue.
                self._warn_of_earlier_site(step)
            else:
                _describe(step, as_stamp=step.folder in stale)
        for reason in sorted({step.context.get("not_repeatable", "") for step in steps} - {""}):
            self.tell(f"{name} is not repeatable: {reason}")

        is_current = (
            not stale
            and is_published(publishing)
            and all(step.is_finished() for step in steps)
            and all(member.is_current for member in members)
        )
        # Snakemake looks no further if `done` is newer than its inputs, even if they are missing
        # or belong to other settings. So the publishing step's description serves as a stamp.
        if not is_current:
            publishing.save()
            publishing.description.touch()
            earlier = None if members else latest_run(folder)
            if earlier and (changes := changed_keys(earlier.settings, publishing.settings)):
                self.tell(f"{name}: settings changed since the last run: {', '.join(changes)}")
        if not self.dry_run:
            note_latest_run(publishing)
        self.prepared[name] = Prepared(publishing, plan.own, under_way, is_current)
        return self.prepared[name]

    def _publishing_step(self, folder: Path, plan: Plan, members: list[Prepared]) -> Step:
        settings, typed = plan.settings.plain(), flatten(plan.settings.model_dump())
        context = {
            "site": settings.pop("site"),
            "path_keys": [key for key, value in typed.items() if _holds_paths(value)],
            "overrides": self.overrides,
        }
        after = {"shared": plan.shared, "own": plan.own, "members": [m.publishing for m in members]}
        return Step.plan(folder / "steps" / "publish", settings, after=after, context=context)

    def _steps_under_way(self, folder: Path, plan: Plan) -> set[Path]:
        jobs, own = slurm.jobs_of(folder), {step.folder for step in plan.own}
        for job in jobs:
            if job.step not in own:
                self.tell(
                    f"{folder.name}: SLURM job {job.id} is still at {job.step.name}, for earlier "
                    f"settings. To end it: scancel {job.id}"
                )
        return own & {job.step for job in jobs}

    def _warn_of_earlier_site(self, step: Step) -> None:
        if self.for_slurm and Step.load(step.folder).context["site"] != step.context["site"]:
            name = step.experiment_folder.name
            self.tell(
                f"{name}: the job for {step.folder.name} keeps the site's earlier settings. "
                f"To submit it anew, run `paddock stop {name}` and repeat the command."
            )


def _claim(name: str, plan: Plan) -> Path:
    link_elsewhere(folder := RESULTS / name, plan.settings.site, "results_folder")
    for store in {step.folder.parent for step in plan.shared}:
        link_elsewhere(store, plan.settings.site, "datasets_folder")
    try:
        _HELD_UNTIL_EXIT.enter_context(lock(folder))
    except Busy as error:
        raise Busy(f"{error} See `paddock status {name}`, or `paddock stop {name}`.") from None
    return folder


def _describe(step: Step, *, as_stamp: bool) -> None:
    step.save()
    step.update_marker()
    if as_stamp:
        step.description.touch()
    keep_given_checkpoints(step)
    keep_modules(step.folder, step.files.get("modules", []))


def _holds_paths(value: Any) -> bool:
    return any(map(_holds_paths, value)) if isinstance(value, tuple) else isinstance(value, Path)


def code_change_warning(steps: Sequence[Step]) -> str | None:
    stale = [s for s in steps if any(code != code_version() for code in s.code_versions())]
    if not stale:
        return None
    # Towns are only downloaded.
    homes = (s.folder.parent for s in steps if s.folder.parent.name != "towns")
    folders = dict.fromkeys(each.parent if each.name == "steps" else each for each in homes)
    # Removing a link would only hide the work.
    places = [each.readlink() if each.is_symlink() else each for each in folders]
    return (
        f"paddock's code has changed since {len(stale)} of these steps began. They are kept. "
        f"To start afresh: rm -r {shlex.join(map(str, places))}"
    )
