"""Turn an experiment's name into steps on disk, for Snakemake to run."""

import contextlib
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from paddock.experiment import slurm
from paddock.experiment.compose import compose
from paddock.experiment.errors import InputError, suggestion
from paddock.experiment.factories import keep_modules
from paddock.experiment.locks import Busy, lock
from paddock.experiment.manifest import is_milestone_stale, is_published
from paddock.experiment.needs import Needs, fit_to_partition
from paddock.experiment.provenance import code_version
from paddock.experiment.runs import latest_run, note_latest_run
from paddock.experiment.settings import ExperimentSettings, SiteSettings
from paddock.experiment.site import link_elsewhere
from paddock.experiment.sources import keep_given_checkpoints
from paddock.experiment.steps import RESULTS, Step
from paddock.experiment.validation import changed_keys, flatten

_HELD_UNTIL_EXIT = contextlib.ExitStack()


@dataclass(frozen=True)
class Plan:
    """A study's answer to "what does this experiment need?"."""

    settings: ExperimentSettings
    shared: list[Step]
    """Steps that other experiments may use too."""
    own: list[Step]
    """The experiment's own steps, in order. Their files and metrics are published."""


class Planner:
    """Gathers an experiment's own steps. One that is asked for twice runs once."""

    def __init__(self, steps_folder: Path, site: SiteSettings) -> None:
        self.steps_folder, self._plain_site = steps_folder, site.plain()
        self._own: dict[Path, Step] = {}

    @property
    def own(self) -> list[Step]:
        return list(self._own.values())

    def add(
        self,
        kind: str,
        settings: Mapping[str, Any],
        needs: Needs,
        context: Mapping[str, Any],
        **inputs: Any,
    ) -> Step:
        """`inputs` are the step's `files` and `after`."""
        context = {"site": self._plain_site, **needs.as_context(), **context}
        step = Step.plan(self.steps_folder / kind, settings, context=context, **inputs)
        return self._own.setdefault(step.folder, step)


Study = Callable[[Path, dict[str, Any]], Plan]
"""Takes the folder for the experiment's steps, and its composed settings."""


def overrides_from(config: Mapping[str, Any], arguments: Sequence[str] = ()) -> str:
    """The overrides in Snakemake's `--config`, which has no other use here.

    They are taken from its `arguments` as typed, since it strips a closing quote from `config`.
    """
    if stray := [f"{key}={value}" for key, value in config.items() if key != "hydra"]:
        raise InputError(f'Settings go inside one value: --config hydra="{" ".join(stray)}".')
    typed = [each.removeprefix("hydra=") for each in arguments if each.startswith("hydra=")]
    return " ".join(typed) or str(config.get("hydra") or "")


def plan_experiment(name: str, overrides: str, studies: Mapping[str, Study]) -> Plan:
    """Validate experiment `name` and work out its steps. Nothing is written."""
    composed = compose(Path("config"), name, overrides)
    study = str(composed.get("study", ""))
    if study not in studies:
        raise InputError(
            f"Setting 'study' is '{study}'. {suggestion(study, studies)} "
            "An experiment usually takes it from another, with `defaults: [PPO_000]`."
        )
    return studies[study](RESULTS / name / "steps", composed)


class Prepared(NamedTuple):
    publishing: Step
    own: list[Step]
    under_way: set[Path]
    """The steps that SLURM jobs of an earlier command are still to finish."""


def prepare(
    name: str, plan: Plan, tell: Callable[[str], None], *, dry_run: bool, for_slurm: bool = False
) -> Prepared:
    """Take the experiment's lock, and describe its steps on disk."""
    folder = RESULTS / name
    link_elsewhere(folder, plan.settings.site, "results_folder")
    for store in {step.folder.parent for step in plan.shared}:
        link_elsewhere(store, plan.settings.site, "datasets_folder")
    try:
        _HELD_UNTIL_EXIT.enter_context(lock(folder))
    except Busy as error:
        raise Busy(f"{error} See `paddock status {name}`, or `paddock stop {name}`.") from None

    settings, typed = plan.settings.plain(), flatten(plan.settings.model_dump())
    path_keys = [key for key, value in typed.items() if _holds_paths(value)]
    site = settings.pop("site")
    publish = Step.plan(
        folder / "steps" / "publish",
        settings,
        after={"shared": plan.shared, "own": plan.own},
        context={"site": site, "path_keys": path_keys},
    )
    steps = [*plan.shared, *plan.own]
    under_way = _steps_under_way(folder, plan, tell)
    if for_slurm:
        slurm.note_use(folder)
        for step in plan.own:
            fit_to_partition(step)
    stale = {s.folder for s in steps if "milestone" in s.context and is_milestone_stale(s)}
    for step in steps:
        if step.folder in under_way:  # Its job reads it, perhaps after days in the queue.
            if for_slurm and Step.load(step.folder).context["site"] != step.context["site"]:
                tell(
                    f"{name}: the job for {step.folder.name} keeps the site's earlier settings. "
                    f"To submit it anew, run `paddock stop {name}` and repeat the command."
                )
            continue
        step.save()
        step.update_marker()
        if step.folder in stale:
            step.description.touch()  # A stamp, like the publishing step's below.
        keep_given_checkpoints(step)
        keep_modules(step.folder, step.files.get("modules", []))
    for reason in sorted({step.context.get("not_repeatable", "") for step in steps} - {""}):
        tell(f"{name} is not repeatable: {reason}")
    if warning := code_change_warning(folder, steps):
        tell(f"{name}: {warning}")

    # Snakemake looks no further if `done` is newer than its inputs, even if they are missing
    # or belong to other settings. So the publishing step's description serves as a stamp.
    if stale or not (is_published(publish) and all(step.is_finished() for step in steps)):
        publish.save()
        publish.description.touch()
        earlier = latest_run(folder)
        if earlier and (changes := changed_keys(earlier.settings, settings)):
            tell(f"{name}: settings changed since the last run: {', '.join(changes)}")
    if not dry_run:
        note_latest_run(publish)
    return Prepared(publish, plan.own, under_way)


def _holds_paths(value: Any) -> bool:
    return any(map(_holds_paths, value)) if isinstance(value, tuple) else isinstance(value, Path)


def _steps_under_way(folder: Path, plan: Plan, tell: Callable[[str], None]) -> set[Path]:
    jobs, own = slurm.jobs_of(folder), {step.folder for step in plan.own}
    for job in jobs:
        if job.step not in own:
            tell(
                f"{folder.name}: SLURM job {job.id} is still at {job.step.name}, for earlier "
                f"settings. To end it: scancel {job.id}"
            )
    return own & {job.step for job in jobs}


def code_change_warning(folder: Path, steps: Sequence[Step]) -> str | None:
    if stale := [s for s in steps if any(code != code_version() for code in s.code_versions())]:
        # Removing a link would only hide the work.
        places = [p.readlink() if p.is_symlink() else p for p in (folder, RESULTS / "routes")]
        return (
            f"paddock's code has changed since {len(stale)} of these steps began. They are kept. "
            f"To start afresh: rm -r {shlex.join(map(str, places))}"
        )
    return None
