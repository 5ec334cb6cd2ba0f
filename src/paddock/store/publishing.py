"""Publish an experiment's current results in `results/NAME/`, with a record of their origin."""

import filecmp
import re
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from paddock.errors import PaddockError
from paddock.files import (
    atomic_write,
    copy_file,
    hash_file,
    hash_json,
    remove_partial_files,
    write_json,
)
from paddock.store import provenance
from paddock.store.builds import Build
from paddock.store.cost import cost_of
from paddock.store.dependencies import CurrentFiles, in_words, read_record, read_snapshot, shown
from paddock.store.events import EPISODES_TRUNCATED, NOT_REPEATABLE, Event, read_events
from paddock.store.manifest import (
    MANIFEST_COPY,
    MANIFEST_FILE,
    MANIFEST_FORMAT,
    Manifest,
    is_published,
    last_manifest,
)
from paddock.store.steps import EVENTS_FILE, Step, read_result


def withdraw(build: Build) -> None:
    """Remove what would pass for the result of the present settings and code."""
    folder, manifest = build.folder, last_manifest(build.folder)
    if manifest and not (folder / MANIFEST_COPY).exists():
        copy_file(folder / MANIFEST_FILE, folder / MANIFEST_COPY)
    files = manifest["files"] if manifest else []
    for_a_paper = [
        name for name in files if re.fullmatch(r"(tables|figures)/[^/]+|[^/]+\.pdf", name)
    ]
    for name in ("done", "metrics.json", "claims.json", "index.html", *for_a_paper):
        (folder / name).unlink(missing_ok=True)
    build.error_file.unlink(missing_ok=True)


def is_milestone_stale(build: Build, step: Path) -> bool:
    own, published = (each / build.milestones[step].file for each in (step, build.folder))
    return not (own.exists() and published.exists() and filecmp.cmp(own, published, shallow=False))


def publish_file(build: Build, name: str) -> None:
    """A milestone, or a model that is a target of its own."""
    reached = [step for step, each in build.milestones.items() if each.file == name]
    sources = _sources(build, reached[0] if reached else None)
    if reached and (outdated := build.milestones[reached[0]].outdates):
        for file in [] if (build.folder / "done").exists() else outdated:
            (build.folder / file).unlink(missing_ok=True)
        for file in sources.keys() - {name}:
            copy_file(sources[file], build.folder / file)
    copy_file(sources[name], build.folder / name)


def _published(build: Build, last: Path | None = None) -> list[Path]:
    hidden, own = set(build.intermediate), build.own
    return [each for each in own[: own.index(last) + 1 if last else None] if each not in hidden]


def _sources(build: Build, last: Path | None = None) -> dict[str, Path]:
    return {name: e / name for e in _published(build, last) for name in read_result(e).files}


def copy_out(build: Build) -> tuple[list[str], dict[str, float]]:
    """The files and metrics of the experiment's own steps, but for intermediate ones."""
    folder, sources = build.folder, _sources(build)
    for each in {folder, *((folder / name).parent for name in sources)}:
        remove_partial_files(each)
    for name, source in sources.items():
        copy_file(source, folder / name)
    results = map(read_result, _published(build))
    return list(sources), {key: each for one in results for key, each in one.metrics.items()}


def require_one_code(build: Build) -> None:
    """Refuse results that an edit during the command has split between two versions of a file."""
    versions: dict[str, set[str]] = defaultdict(set)
    changed: set[str] = set()
    present = CurrentFiles(read_snapshot(build.snapshot))
    for step in build.steps_behind():
        record = read_record(step.folder)
        for name, hashes in record.used.items():
            is_kept = present.is_kept(record, name)
            versions[name].update([record.kept[name]] if is_kept else hashes)
            if not (is_kept or present.is_as_used(record, name)):
                changed.add(name)
    if mixed := [shown(name) for name in sorted(changed) if len(versions[name]) > 1]:
        raise PaddockError(
            f"{in_words(mixed)} changed while {build.name} was running, so its results are of "
            "two versions. Repeat the command to run the older steps again, or accept them with "
            f"`paddock keep {build.name}`."
        )


def manifest_of(build: Build) -> Manifest:
    """All but its `files`. While a member is unfinished, it has no digest."""
    behind, members = build.steps_behind(), build.member_builds()
    events = {step.folder: read_events(step.folder / EVENTS_FILE) for step in behind}
    member_digests = {each.name: _digest_of(each) for each in members}
    own_digests = (read_result(each).digest for each in build.own)
    digests = [*filter(None, own_digests), *member_digests.values()]
    all_events = [each for one in events.values() for each in one]
    moved = [
        f"{step.title} was resumed on another kind of device, so a rebuild will differ."
        for step in behind
        if len(_devices(events[step.folder])) > 1
    ]
    incidents = _incidents(all_events)
    incidents["warnings"] += moved
    shown_by = (e for e in all_events if e["event"] in (NOT_REPEATABLE, EPISODES_TRUNCATED))
    foreseen = filter(None, (step.not_repeatable for step in behind))
    reasons = list(dict.fromkeys([*foreseen, *moved, *(each["warning"] for each in shown_by)]))
    return {
        "format": MANIFEST_FORMAT,
        "experiment": build.name,
        "digest": hash_json(digests) if all(digests) else None,
        "repeatable": not reasons,
        "not_repeatable": reasons,
        "settings": build.settings,
        "site": build.site.plain(),
        "overrides": build.overrides,
        "path_keys": build.path_keys,
        "published_by": build.key,
        "steps": {e.folder.name: _entry(e, events[e.folder]) for e in behind if not members},
        "kept": build.kept,
        "members": member_digests,
        "sources": _settings_of_sources(build),
        "cost": cost_of(step.folder for step in behind),
        **incidents,
        "code": {**provenance.code_version(), "commit": provenance.git_commit()},
        "packages": provenance.packages(),
        "hardware": provenance.hardware(),
    }


def _entry(step: Step, events: list[Event]) -> dict[str, Any]:
    entry = {"digest": step.result().digest, "code": step.code_versions()}
    return entry | ({"devices": devices} if (devices := _devices(events)) else {})


def _devices(events: list[Event]) -> list[str]:
    return sorted({each["device"].partition(":")[0] for each in events if "device" in each})


def _settings_of_sources(build: Build) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, source in build.sources.items():
        found |= _settings_of_sources(source)
        found[name] = {"settings": source.settings, "path_keys": source.path_keys}
    return found


def _digest_of(member: Build) -> str | None:
    manifest = last_manifest(member.folder)
    return manifest["digest"] if manifest and is_published(member) else None


def _incidents(events: list[Event]) -> dict[str, Any]:
    restarts = (f"{e['process']} {e['cause']}" for e in events if e["event"] == "restarted")
    return {
        "restarts": dict(Counter(restarts).most_common()),
        "warnings": list(dict.fromkeys(each["warning"] for each in events if "warning" in each)),
    }


def write_manifest_and_done(folder: Path, manifest: Manifest) -> None:
    """Remove what only earlier settings had published, and write the manifest and then `done`."""
    if earlier := last_manifest(folder):
        for name in set(earlier["files"]) - set(manifest["files"]):
            if (path := folder / name).resolve().is_relative_to(folder.resolve()):
                path.unlink(missing_ok=True)
    (folder / "done").unlink(missing_ok=True)
    manifest["checksums"] = {name: hash_file(folder / name) for name in manifest["files"]}
    for name in (MANIFEST_COPY, MANIFEST_FILE):
        write_json(folder / name, manifest)
    if manifest["digest"]:
        with atomic_write(folder / "done") as done:
            done.write(f"{manifest['digest']}\n".encode())
