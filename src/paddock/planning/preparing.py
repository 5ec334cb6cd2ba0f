"""Get one command's targets ready for Snakemake: say what is to run and why, and describe it."""

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from paddock.errors import InputError
from paddock.planning import explaining
from paddock.planning.adopting import adopt_earlier_results, require_adopted
from paddock.planning.claims import register_tests
from paddock.planning.placing import Target, place
from paddock.planning.rates import MeasuredRates
from paddock.runtime import slurm
from paddock.runtime.resources import fit_to_partition
from paddock.runtime.site import link_elsewhere, link_step_elsewhere
from paddock.store.builds import is_as_its_file_says, note_as_latest
from paddock.store.dependencies import imported_modules, take_snapshot
from paddock.store.hashing import hashing_once
from paddock.store.locks import Busy, holder, lock
from paddock.store.manifest import is_published, last_manifest
from paddock.store.plans import Plan
from paddock.store.publishing import is_milestone_stale, withdraw
from paddock.store.revisions import Revisions
from paddock.store.sources import keep_given_checkpoints
from paddock.store.steps import HOMES, RESULTS, STORE, Step

_HELD_UNTIL_EXIT = contextlib.ExitStack()


@dataclass
class Preparer:
    """For all the targets of one command."""

    tell: Callable[[str], None]
    overrides: str = ""
    writes: bool = True
    """Not in a dry run, or for `--dag`."""
    may_redo: Callable[[Target], bool] = lambda _: False
    """Whether the user has agreed to any amount of stale work being done again."""
    goes_to_slurm: Callable[[Step], bool] = lambda _: False
    jobs: Sequence[slurm.Job] = ()
    """Of earlier commands, and still under way."""
    revisions: Revisions = field(default_factory=Revisions)
    targets: dict[str, Target] = field(default_factory=dict)
    """By name. A sweep or a suite comes after its members."""
    steps: dict[Path, Step] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._is_settled: dict[Path, bool] = {}
        self._is_current: dict[tuple[str, str], bool] = {}
        self._locked: set[str] = set()
        self._rates = MeasuredRates()

    def prepare(self, name: str, plan: Plan, *, published_first: bool = False) -> Target:
        if self.writes:
            adopt_earlier_results()
            self._lock(name, plan)
        else:
            require_adopted()
        # The lock keeps `paddock clean` and other commands from the folders being chosen.
        with lock(STORE, math.inf) if self.writes else contextlib.nullcontext(), hashing_once():
            self.revisions.look_again()
            target = place(
                name, plan, self.overrides, self.revisions, published_first=published_first
            )
            new = [each for each in target.with_members() if each.build.name not in self.targets]
            self.targets |= {each.build.name: each for each in new}
            for each in new if self.writes else ():
                for step in (s for one in _with_sources(each) for s in one.steps):
                    link_step_elsewhere(step)
            steps = self._take_up(new)
            self._require_settled_files()
            self._explain(target, new, steps)
            if self.writes:
                self._write(new, steps)
        return self.targets[name]

    def look_again(self, name: str, plan: Plan) -> None:
        """Some jobs have run, and a search among these targets has more runs to prepare."""
        self._is_settled.clear()
        self._is_current.clear()
        for target in self.targets.values():
            self._settle(target.steps)
        for each, its in [(name, plan), *_all_members(plan)]:
            if its.members:
                self.targets.pop(each, None)

    def is_settled(self, folder: Path) -> bool:
        """Whether this step is finished, and all that it rests on."""
        return self._is_settled[folder]

    def is_current(self, target: Target) -> bool:
        """Whether nothing is left to do."""
        build = target.build
        if (build.name, build.key) not in self._is_current:
            self._settle(target.steps)
            self._is_current[build.name, build.key] = (
                all(self.is_settled(step.folder) for step in target.steps)
                and all(map(self.is_current, target.members))
                and is_published(build)
                and _has_published_digests(target)
                and not any(is_milestone_stale(build, step) for step in build.milestones)
            )
        return self._is_current[build.name, build.key]

    def sources_to_publish(self, target: Target) -> list[Target]:
        """An experiment that is built for its model is finished and published too."""
        return [
            each
            for each in list(_with_sources(target))[:-1]
            if not self.is_current(target)
            and not self.is_current(each)
            and is_as_its_file_says(each.build)
        ]

    def _settle(self, steps: Sequence[Step]) -> None:
        known = {step.folder: step for step in steps}

        def settle(folder: Path) -> bool:
            if folder not in self._is_settled:
                earlier = [settle(each) for each in known[folder].earlier_folders]
                self._is_settled[folder] = known[folder].is_finished() and all(earlier)
            return self._is_settled[folder]

        for step in sorted(steps, key=lambda each: not each.has_job):
            settle(step.folder)

    def _lock(self, name: str, plan: Plan) -> None:
        for each, its in [(name, plan), *_all_members(plan)]:
            if each not in self._locked:
                self._locked.add(each)
                self._lock_alone(each, its)

    def _lock_alone(self, name: str, plan: Plan) -> None:
        link_elsewhere(folder := RESULTS / name, plan.settings.site, "results_folder")
        for home in {step.folder.parent for step in plan.shared}:
            if home.name in HOMES and home != STORE:
                link_elsewhere(home, plan.settings.site, "datasets_folder")
        try:
            _HELD_UNTIL_EXIT.enter_context(lock(folder))
        except Busy as error:
            raise Busy(f"{error} See `paddock status {name}`, or `paddock stop {name}`.") from None

    def _take_up(self, targets: list[Target]) -> list[Step]:
        """Returns the steps that are new to this command.

        If targets share a step, the copy is used from one that publishes it.
        """
        for target in targets:
            self._settle(target.steps)
        own = [step for target in targets for step in target.plan.own]
        shared = [step for target in targets for step in target.plan.shared]
        further = [s for t in targets for each in self.sources_to_publish(t) for s in each.steps]
        new: dict[Path, Step] = {}
        for step in (*own, *shared, *further):
            if step.folder not in self.steps:
                if step.has_job and not self.is_settled(step.folder):
                    step = self._rates.applied_to(step)
                is_submitted = self.goes_to_slurm(step) and not self.is_settled(step.folder)
                self.steps[step.folder] = fit_to_partition(step) if is_submitted else step
                new[step.folder] = self.steps[step.folder]
            elif step.products != self.steps[step.folder].products and not step.is_finished():
                raise InputError(
                    f"{step.experiment_folder.name} has the episodes of another experiment of this "
                    "command, but another site.data_path. Build them one after the other."
                )
        return list(new.values())

    def _require_settled_files(self) -> None:
        """A step's key holds the content of its files, so that must be final by now."""
        changing = {RESULTS / name for name, e in self.targets.items() if not self.is_current(e)}
        for name, target in self.targets.items():
            given = {path.parent for step in target.plan.own for path in step.declared}
            for source in changing & given - {RESULTS / name}:
                raise InputError(
                    f"{name} reads a file in {source}, which this command would change. Name the "
                    f"experiment in place of the file, or build {source}/done first."
                )

    def _explain(self, target: Target, new: list[Target], steps: list[Step]) -> None:
        name, known = target.build.name, self.revisions.replacements
        redone = [(step, known[step.folder]) for step in steps if step.folder in known]
        for each in new:
            lines = explaining.cautions(each, self.jobs)
            if not self.is_current(each):
                lines += explaining.changes_since_last_run(each)
            for line in lines:
                self.tell(line)
        for line in explaining.reasons_to_run_again(name, redone) + explaining.continuations(steps):
            self.tell(line)
        if (told := explaining.too_dear_to_redo(name, redone)) and not self.may_redo(target):
            if self.writes:
                raise InputError(told)
            self.tell(f"{name}: {told}")

    def _write(self, targets: list[Target], steps: list[Step]) -> None:
        outdated = [each for each in targets if not self.is_current(each)]
        modules = (path for each in targets for step in each.steps for path in step.modules)
        snapshot = take_snapshot([*modules, *imported_modules()]) if outdated else None
        under_way = {job.step for job in self.jobs}
        for step in steps:
            if step.slurm:
                slurm.note_use()
            if step.folder in under_way:  # Its job reads it, perhaps after days in the queue.
                self._warn_of_earlier_site(step)
            elif not holder(step.folder):
                _ready_folder(replace(step, snapshot=snapshot), self.is_settled(step.folder))
            if not (self.is_settled(step.folder) or step.experiment_folder.exists()):  # A source's.
                link_elsewhere(step.experiment_folder, step.site, "results_folder")
                step.experiment_folder.mkdir(exist_ok=True)
        for target in targets:
            if not self.is_current(target):
                withdraw(target.build)
            build = replace(target.build, snapshot=snapshot)
            self.targets[build.name] = replace(target, build=build)
            note_as_latest(build)
            register_tests(target, self.is_settled)

    def _warn_of_earlier_site(self, step: Step) -> None:
        if step.slurm and Step.load(step.folder).site != step.site:
            name = step.experiment_folder.name
            self.tell(
                f"{name}: the job for {step.folder.name} keeps the site's earlier settings. "
                f"To submit it anew, run `paddock stop {name}` and repeat the command."
            )


def _ready_folder(step: Step, is_settled: bool) -> None:
    """Write its `step.json`. A finished step keeps its own, unless what others look up differs."""

    def looked_up(each: Step) -> tuple[object, ...]:
        return each.files, each.details, each.dataset, each.outputs

    if not (is_settled and step.description.exists()) or looked_up(
        Step.load(step.folder)
    ) != looked_up(step):
        step.save()
    if step.has_job and step.is_finished():
        step.link_outputs()
    elif step.has_job:
        # What replaces a lost file or episode may differ, so nothing may rest on the old result.
        step.result_file.unlink(missing_ok=True)
        keep_given_checkpoints(step)


def _all_members(plan: Plan) -> Iterator[tuple[str, Plan]]:
    for name, member in plan.members.items():
        yield name, member
        yield from _all_members(member)


def _with_sources(target: Target) -> Iterator[Target]:
    """Yields the sources, then this target."""
    for source in target.sources:
        yield from _with_sources(source)
    yield target


def _has_published_digests(target: Target) -> bool:
    """A step that was deleted and made again has the same name, but perhaps another result."""
    manifest = last_manifest(target.build.folder) or {}
    steps = {step.folder.name: step for step in target.steps}
    members = {each.build.name: last_manifest(each.build.folder) or {} for each in target.members}
    return manifest["members"] == {
        name: each.get("digest") for name, each in members.items()
    } and all(
        name in steps and steps[name].result().digest == each["digest"]
        for name, each in manifest["steps"].items()
    )
