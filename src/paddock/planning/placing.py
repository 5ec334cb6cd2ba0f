"""Place a plan's steps in the store, where each finds its earlier work. Nothing is written."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from paddock.config.overrides import site_overrides
from paddock.config.validation import flatten
from paddock.files import hash_file, hash_json
from paddock.store.builds import LINKS, Build, latest_build, links_of
from paddock.store.dependencies import reasons_for
from paddock.store.manifest import last_manifest
from paddock.store.plans import Plan
from paddock.store.recorder import PACKAGE
from paddock.store.revisions import History, Revisions
from paddock.store.sources import experiments_named_by, step_with_model
from paddock.store.steps import RESULTS, STORE, Step


@dataclass(frozen=True)
class Target:
    """An experiment, a sweep or a suite whose steps have their folders."""

    build: Build
    """What is stored of it, for the publishing job and for later commands."""
    plan: Plan
    """The study's steps, each now in the folder of its revision."""
    members: list["Target"]
    sources: list["Target"]
    """The experiments whose models it takes. The steps behind those are among its shared ones."""

    @property
    def steps(self) -> list[Step]:
        return [*self.plan.shared, *self.plan.own]

    def with_members(self) -> Iterator["Target"]:
        """Yields the members, then this target."""
        for member in self.members:
            yield from member.with_members()
        yield self


def latest_steps(folder: Path) -> list[str]:
    build = latest_build(folder)
    return [each.name for each in (*build.shared, *build.own)] if build else []


def published_step_names(folder: Path) -> list[str]:
    """By their names in the store. A manifest of paddock 0.1 may know them by others."""
    manifest = last_manifest(folder)
    return (
        [(folder / LINKS / name).resolve().name for name in manifest["steps"]] if manifest else []
    )


def place(
    name: str,
    plan: Plan,
    overrides: str,
    revisions: Revisions,
    preferred: Sequence[str] = (),
    *,
    published_first: bool = False,
    with_sources: bool = True,
) -> Target:
    """Of the revisions that would do, a step takes one that is `preferred`, or was its own."""
    folder = RESULTS / name
    latest, published = latest_steps(folder), published_step_names(folder)
    preferred = (*preferred, *(published + latest if published_first else latest + published))
    continues = any(step.may_differ_in for step in plan.own)
    history = History(preferred, [each.name for each in links_of(folder)] if continues else ())
    members = [
        place(*each, overrides, revisions, published_first=published_first)
        for each in plan.members.items()
    ]

    of_site, models, behind_models = " ".join(site_overrides(overrides)), {}, []
    for source in plan.sources:
        theirs = place(
            source, plan.sources[source], of_site, revisions, preferred, with_sources=False
        )
        models[source] = model = step_with_model(theirs.plan)
        behind_models += _leading_to(model, theirs.steps) if model else []
    sources = [place(*each, of_site, revisions) for each in plan.sources.items() if with_sources]

    planned = {step.folder: step for step in (*plan.own, *plan.shared)}
    placed = {
        stand_in: model
        for step in planned.values()
        for stand_in, source in experiments_named_by(step).items()
        if (model := models[source])
    }

    def folder_of(key: Path) -> Path:
        if key not in placed:
            step = planned[key]
            step = replace(
                step,
                after={role: list(map(folder_of, each)) for role, each in step.after.items()},
                wait_for=tuple(map(folder_of, step.wait_for)),
                dataset=step.dataset
                and step.dataset._replace(record=folder_of(step.dataset.record)),
            )
            placed[key] = revisions.place(step.with_key() if models else step, history)
        return placed[key].folder

    for key in planned:  # In order, so that a long chain of generations needs no deep recursion.
        folder_of(key)
    shared = [*behind_models, *(placed[step.folder] for step in plan.shared)]
    plan = replace(
        plan,
        shared=list({step.folder: step for step in shared}.values()),
        own=[placed[step.folder] for step in plan.own],
        members={each.build.name: each.plan for each in members},
    )
    build = _build_of(folder, plan, overrides, members, sources, revisions.kept)
    return Target(build, plan, members, sources)


def _leading_to(last: Step, steps: Sequence[Step]) -> list[Step]:
    known, needed, todo = {step.folder: step for step in steps}, set(), [last.folder]
    while todo:
        if (folder := todo.pop()) not in needed:
            needed.add(folder)
            step = known[folder]
            todo += [*step.earlier_folders, *step.wait_for]
            todo += [step.dataset.record] if step.dataset else []
    return [step for step in steps if step.folder in needed]


def _build_of(
    folder: Path,
    plan: Plan,
    overrides: str,
    members: list[Target],
    sources: list[Target],
    all_kept: Mapping[Path, list[str]],
) -> Build:
    settings, steps = plan.settings.plain(), [*plan.shared, *plan.own]
    del settings["site"]
    kept = {
        step.folder.name: reasons_for(all_kept[step.folder])
        for step in steps
        if step.folder in all_kept
    }
    kept |= {name: each for member in members for name, each in member.build.kept.items()}
    member_keys = {each.build.name: each.build.key for each in members}
    names = [step.folder.name for step in steps]
    decisive = [folder.name, settings, names, member_keys, kept, _hash_of_reporting_code()]
    return Build(
        folder=folder,
        key=f"publish-{hash_json(decisive)[:10]}",
        settings=settings,
        site=plan.settings.site,
        overrides=overrides,
        path_keys=[
            k for k, each in flatten(plan.settings.model_dump()).items() if _has_paths(each)
        ],
        own=[step.folder for step in plan.own],
        shared=[step.folder for step in plan.shared],
        datasets=sorted(
            {s.dataset.folder for s in plan.own if s.dataset and s.dataset.folder.parent == STORE}
        ),
        intermediate=[step.folder for step in plan.own if step.is_intermediate],
        milestones={step.folder: step.milestone for step in plan.own if step.milestone},
        members=member_keys,
        sources={each.build.name: each.build for each in sources},
        declared={str(p): each[:16] for step in steps for p, each in step.declared_hashes.items()},
        kept=kept,
    )


@functools.cache
def _hash_of_reporting_code() -> str:
    """No step depends on it, but a sweep's statistics and every table do."""
    patterns = (
        "report/*.py",
        "report/templates/*",
        "studies/*/study.py",
        "studies/presentation.py",
    )
    return hash_json([hash_file(path) for each in patterns for path in sorted(PACKAGE.glob(each))])


def _has_paths(value: Any) -> bool:
    return any(map(_has_paths, value)) if isinstance(value, tuple) else isinstance(value, Path)
