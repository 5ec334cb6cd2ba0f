"""Find the folder that holds a planned step's work, or choose a new one. Nothing is written.

The key does not cover code, or files that a step opens by itself. When those change, the step runs
again as the next revision: `train-KEY.2` beside `train-KEY`, which an undone edit finds again.
"""

import functools
import math
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from paddock.config.keying import agree
from paddock.config.validation import flatten
from paddock.store.dependencies import CurrentFiles, read_record
from paddock.store.steps import STORE, Step, identity_of, key_name, revision_of

STEP_NAME = re.compile(r".+-[0-9a-f]{10}(\.\d+)?")


class History(NamedTuple):
    """The names of the steps that an experiment has had."""

    preferred: Sequence[str] = ()
    """Those of its latest run and of its published results, the most wanted first."""
    linked: Sequence[str] = ()


class Replacement(NamedTuple):
    """A step that runs again, though its key is the same."""

    old: Step
    changes: list[str]
    """The files that have changed. With none, an earlier step has."""


@dataclass
class Revisions:
    """For all the targets of one command."""

    is_forced: Callable[[Step], bool] = lambda _: False
    keeps: bool = False
    """Take stale steps as they are."""
    replacements: dict[Path, Replacement] = field(default_factory=dict)
    """By the new step's folder."""
    stale: dict[Path, list[str]] = field(default_factory=dict)
    """The changes that `keeps` has passed over."""
    kept: dict[Path, list[str]] = field(default_factory=dict)
    """The changes that have been accepted for a step, now or before."""

    def __post_init__(self) -> None:
        self._new: dict[Path, list[Step]] = defaultdict(list)
        self.look_again()

    def look_again(self) -> None:
        """Forget what was read, which another command or rule may have changed."""
        self.present = CurrentFiles()
        self._names_in = functools.cache(_names_by_key)
        self._load, self._record = functools.cache(_load), functools.cache(read_record)
        self._digest = functools.cache(_digest)
        self._ranks = functools.cache(_ranks)

    def place(self, step: Step, history: History = History()) -> Step:  # noqa: B008
        """`step` is in the folder that its key names, and its earlier steps have been placed."""
        for new in self._new[step.folder]:
            if self._fits(new, step):
                return _in_place_of(new, step)
        ranks = self._ranks(tuple(history.preferred))
        stored = sorted(self._stored(step), key=lambda each: self._preference(each, ranks))
        fitting = [each for each in stored if self._fits(each, step)]
        is_forced = any(map(self.is_forced, [step, *fitting[:1]]))
        for each in fitting:
            changes, kept = self._changes(each, step)
            # A forced step that was interrupted is resumed, and not begun a third time.
            if (self.keeps or not changes) and not (is_forced and each.is_finished()):
                folder = step.folder.with_name(each.folder.name)
                self.stale |= {folder: changes} if changes else {}
                self.kept |= {folder: changes + kept} if changes or kept else {}
                return _in_place_of(each, step)

        taken = [revision_of(each) for each in self._folders(step)]
        taken += [revision_of(each.folder) for each in self._new[step.folder]]
        suffix = f".{max(taken) + 1}" if taken else ""
        folder = step.folder.with_name(step.folder.name + suffix)
        new = replace(step, folder=folder, is_forced=is_forced)
        if not is_forced:
            new = replace(new, may_continue=self._to_continue(step, history))
            started = (e for e in [*fitting, *stored] if e.has_started() or not e.has_job)
            if old := next((e for e in started if agree(e.settings, step.settings)), None):
                self.replacements[new.folder] = Replacement(old, self._changes(old, step)[0])
        self._new[step.folder].append(new)
        return new

    def _preference(self, step: Step, ranks: dict[str, int]) -> tuple[bool, float, bool, int]:
        """The experiment's own work first, then what is finished, then the newest.

        A revision that was only begun may not yet have opened the file for whose edit it was made.
        So it gives way to a finished one, unless the user has forced it or is keeping it.
        """
        has_work = step.has_started() or not step.has_job
        rank = ranks.get(step.folder.name, math.inf) if has_work else math.inf
        is_unfinished = step.has_job and not step.result_file.exists()
        gives_way = is_unfinished and not (step.is_forced or self.keeps)
        return gives_way, rank, is_unfinished, -revision_of(step.folder)

    def _folders(self, step: Step) -> list[Path]:
        """In `results/`, and where the site keeps them, since the links to them may be missing."""
        home, site = step.folder.parent, step.site
        root = site.results_folder if home.name == STORE.name else site.datasets_folder
        homes = [*([root / home.name] if root else []), home]
        found = {name: each for each in homes for name in self._names_in(each)[step.folder.name]}
        return [each / name for name, each in found.items()]

    def _stored(self, step: Step) -> list[Step]:
        return list(filter(None, map(self._load, self._folders(step))))

    def _fits(self, other: Step, step: Step) -> bool:
        """Whether `other` is this very step, but for code and data."""
        if _rests_on(other) != _rests_on(step) or not agree(other.settings, step.settings):
            return False
        if step.has_job and not other.has_started():
            return set(step.inputs) <= set(other.inputs)
        basis = other.basis()
        digests = {each.name: self._digest(each) for each in step.earlier_folders}
        return all(digest in (None, basis.get(name, digest)) for name, digest in digests.items())

    def _changes(self, other: Step, step: Step) -> tuple[list[str], list[str]]:
        """The files that differ from what `other` has used: those not accepted, and the rest."""
        record = self._record(other.folder)
        names = self.present.differences(record, [*step.inputs, *step.modules])
        kept = [name for name in names if self.present.is_kept(record, name)]
        return [name for name in names if name not in kept], kept

    def _to_continue(self, step: Step, history: History) -> tuple[Path, ...]:
        if not step.may_differ_in:
            return ()
        masked = dict.fromkeys(step.may_differ_in)
        wanted = flatten(step.settings) | masked
        names = (name for name in history.linked if name.startswith(f"{step.kind}-"))
        return tuple(
            other.folder
            for other in filter(None, (self._load(step.folder.with_name(name)) for name in names))
            if flatten(other.settings) | masked == wanted
            and other.has_started()
            and other.hashes == step.hashes
            and not self._changes(other, step)[0]
        )


def _names_by_key(home: Path) -> dict[str, list[str]]:
    names = defaultdict(list)
    for path in home.iterdir() if home.is_dir() else ():
        if STEP_NAME.fullmatch(path.name):
            names[key_name(path)].append(path.name)
    return names


def _load(folder: Path) -> Step | None:
    return Step.load(folder) if (folder / "step.json").exists() else None


def _digest(folder: Path) -> str | None:
    try:
        return identity_of(folder)
    except FileNotFoundError:
        return None


def _ranks(names: tuple[str, ...]) -> dict[str, int]:
    return {name: rank for rank, name in reversed(list(enumerate(names)))}


def _in_place_of(stored: Step, step: Step) -> Step:
    folder = step.folder.with_name(stored.folder.name)
    return replace(
        step, folder=folder, may_continue=stored.may_continue, is_forced=stored.is_forced
    )


def _rests_on(step: Step) -> object:
    after = {role: [each.name for each in folders] for role, folders in step.after.items()}
    return after, step.dataset and step.dataset.record.name
