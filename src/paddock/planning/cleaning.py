"""Find the steps that nothing needs: no experiment's file, published result or latest run."""

import contextlib
import itertools
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from paddock.config.suites import PAPER
from paddock.config.sweeps import SEPARATOR
from paddock.errors import PaddockError
from paddock.planning.placing import Target, place, published_step_names
from paddock.planning.runs import Studies
from paddock.planning.targets import experiment_names, plan_experiment
from paddock.runtime.site import is_linked_by_another_repository
from paddock.store.builds import experiment_folders, latest_build, links_of
from paddock.store.dependencies import read_record
from paddock.store.hashing import hashing_once
from paddock.store.named_files import named_by
from paddock.store.recorder import PACKAGE_PREFIX
from paddock.store.revisions import STEP_NAME, Revisions
from paddock.store.steps import HOMES, RESULT_FILE, RESULTS, STORE, Step


def superseded_steps(studies: Studies, running: Iterable[Path]) -> list[Step]:
    """All that a `running` experiment has ever had is left alone."""
    roots = [link for folder in running for link in links_of(folder)]
    for folder in experiment_folders():
        names = published_step_names(folder)
        roots += [RESULTS / home / name for name in names for home in HOMES]
        # Without a record of its latest run, any of its steps may be of that.
        roots += build.all_folders() if (build := latest_build(folder)) else links_of(folder)
    # Routes that lie elsewhere may be of use to other repositories, and towns to any.
    homes = [STORE, *[RESULTS / "routes"] * (not (RESULTS / "routes").is_symlink())]
    found = (path for home in homes for path in sorted(home.glob("*")))
    named = (each for each in found if STEP_NAME.fullmatch(each.name))
    own = itertools.filterfalse(is_linked_by_another_repository, named)
    steps = _without(roots, map(_made_by_paddock, own))
    # Planning every experiment takes seconds, so it is done only if there is something to delete.
    return steps and _without(_described_by_files(studies), steps)


def _without(roots: Iterable[Path], steps: Iterable[Step | None]) -> list[Step]:
    needed = _with_all_behind(roots)
    return [step for step in steps if step and step.folder.resolve() not in needed]


def _described_by_files(studies: Studies) -> Iterator[Path]:
    """Also stale steps whose successors are not finished, since they may yet be kept."""
    with hashing_once():
        current, any_code = Revisions(), Revisions(keeps=True)
        for name in set(experiment_names()) - {PAPER}:
            try:
                plan = plan_experiment(name, "", studies)
            except (PaddockError, OSError):  # Then nothing shows which of its steps it needs.
                folders = [RESULTS / name, *RESULTS.glob(f"{name}{SEPARATOR}*")]
                yield from (link for folder in folders for link in links_of(folder))
                continue
            steps = _all_steps(place(name, plan, "", current))
            if not all(step.is_finished() for step in steps):
                steps += _all_steps(place(name, plan, "", any_code))
            for step in steps:  # It may not have run yet, and name a file of another step.
                yield from (step.folder, *_steps_holding([*step.declared, *named_by(step)]))


def _all_steps(target: Target) -> list[Step]:
    return [step for each in target.with_members() for step in each.steps]


def _with_all_behind(roots: Iterable[Path]) -> set[Path]:
    """By their real paths."""
    needed, todo = set(), list(set(roots))
    while todo:
        if (folder := todo.pop().resolve()) in needed:
            continue
        needed.add(folder)
        if step := _made_by_paddock(folder):
            todo += [*step.earlier_folders, *step.may_continue * (not step.is_finished())]
            todo += [step.dataset.record] if step.dataset else []
            # A checkpoint or episode that it reads may lie in another step's folder.
            used = [Path(e) for e in read_record(folder).used if not e.startswith(PACKAGE_PREFIX)]
            todo += _steps_holding([*step.declared, *step.inputs, *used])
    return needed


def _steps_holding(files: Iterable[Path]) -> list[Path]:
    real = (path.resolve() for path in files)
    return [each for e in real for each in (e, *e.parents) if STEP_NAME.fullmatch(each.name)]


def _made_by_paddock(folder: Path) -> Step | None:
    with contextlib.suppress(OSError, ValueError):
        return Step.load(folder)
    return None


def delete_step(step: Step) -> None:
    """Its result goes first and its description last, so that an interruption leaves a step."""
    real = step.folder.resolve()
    (real / RESULT_FILE).unlink(missing_ok=True)
    for path in sorted(real.iterdir(), key=lambda each: each.name == step.description.name):
        (Path.unlink if path.is_symlink() or path.is_file() else shutil.rmtree)(path)
    real.rmdir()
    step.folder.unlink(missing_ok=True)


def remove_links_to(deleted: set[Path]) -> None:
    """`deleted` are real paths. Any other link that leads nowhere may be to an unmounted disk."""
    for link in (each for folder in experiment_folders() for each in links_of(folder)):
        if link.resolve() in deleted:
            link.unlink()
