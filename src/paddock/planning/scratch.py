"""Copy a step of an experiment into a scratch folder, where it can run and harm nothing."""

import contextlib
from dataclasses import replace
from pathlib import Path

from paddock.config.settings import MpiSettings, WandbSettings
from paddock.errors import InputError, suggestion
from paddock.planning.placing import Target
from paddock.store.revisions import Revisions
from paddock.store.sources import keep_given_checkpoints
from paddock.store.steps import Step


def next_step(target: Target, kind: str | None = None) -> Step:
    """The first of its own, or of that `kind`, that is unfinished. If none is, the first."""
    name = target.build.name
    if target.members:
        raise InputError(
            f"{name} has no steps of its own. Name one of its runs, such as "
            f"{target.members[0].build.name}."
        )
    steps = [step for step in (target.steps if kind else target.plan.own) if step.has_job]
    if kind not in (None, *(kinds := [step.kind for step in steps])):
        raise InputError(f"{name} has no step '{kind}'. {suggestion(str(kind), kinds)}")
    steps = [step for step in steps if kind in (None, step.kind)]
    return next((step for step in steps if not step.is_finished()), steps[0])


def copy_to_scratch(target: Target, chosen: Step, scratch: Path) -> list[Step]:
    """The unfinished steps that `chosen` needs, in order, and then `chosen`."""
    known, copies = {step.folder: step for step in target.steps}, dict[Path, Step]()

    def copy(step: Step) -> None:
        for earlier in (known[each] for each in (*step.earlier_folders, *step.wait_for)):
            if earlier.folder not in copies and not earlier.is_finished():
                copy(earlier)
        copies[step.folder] = _in_scratch(step, scratch, reuses_episodes=step is not chosen)

    copy(chosen)
    for folder, step in known.items():
        if folder not in copies and step.has_job and step.is_finished():
            (scratch / folder.name).symlink_to(folder.resolve())
    for step in copies.values():
        step.save()
        keep_given_checkpoints(step)
    return list(copies.values())


def resume_from_real_run(copy: Step, real: Step, revisions: Revisions) -> bool:
    """If that is unfinished, also from before an edit such as a new `breakpoint()`."""
    from paddock.training.checkpoints import latest_paths  # torch is slow to load.
    from paddock.training.lengthening import copy_checkpoints

    stale = revisions.replacements.get(real.folder)
    source = stale.old if stale else real
    if source.is_finished() or not latest_paths(source.folder) or any(source.folder.glob("rank_*")):
        return False
    while True:
        with contextlib.suppress(FileNotFoundError):  # A live run deletes its older files.
            copy_checkpoints(source.folder, copy.folder)
            return True


def _in_scratch(step: Step, scratch: Path, *, reuses_episodes: bool) -> Step:
    if "carla" in step.settings or step.server:
        raise InputError(
            f"{step.title} needs a CARLA server, which is a process of its own. Add --hydra "
            "simulator=embedded."
        )
    settings, dataset = dict(step.settings), step.dataset
    if "ranks" in settings.get("algo", {}):
        settings["algo"] = settings["algo"] | {"ranks": 1, "threads": 1}
    if "own_process" in settings.get("env", {}):
        settings["env"] = settings["env"] | {"own_process": False}
    if dataset:
        dataset = dataset._replace(elsewhere=scratch / dataset.record.name)
        for name in dataset.episodes if reuses_episodes or not step.fills_dataset else ():
            real, link = step.products[dataset.episodes.index(name)], dataset.folder / name
            if real.exists() and not link.exists():
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(real.resolve())
    alone = {"nodes": 1, "mpi": MpiSettings(), "wandb": WandbSettings()}
    return replace(
        step,
        folder=scratch / step.folder.name,
        settings=settings,
        after={role: [scratch / e.name for e in folders] for role, folders in step.after.items()},
        experiment_folder=scratch,
        site=step.site.model_copy(update=alone | {"checkpoint_every_s": 1e9}),
        dataset=dataset,
        may_continue=(),
        in_foreground=True,
    )
