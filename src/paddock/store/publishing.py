"""Publish an experiment's current results in `results/NAME/`, with a record of their origin."""

import filecmp
from collections import Counter
from pathlib import Path
from typing import Any

from paddock.files import (
    atomic_write,
    copy_file,
    hash_json,
    remove_partial_files,
    write_json,
)
from paddock.store import provenance
from paddock.store.cost import cost_of
from paddock.store.events import read_events
from paddock.store.manifest import MANIFEST_FORMAT, is_published, read_manifest
from paddock.store.runs import steps_behind
from paddock.store.steps import Step

Manifest = dict[str, Any]


def is_milestone_stale(step: Step) -> bool:
    """A step's `milestone` is a file of its own that is also a target in `results/NAME/`."""
    own, published = (
        each / step.context["milestone"] for each in (step.folder, step.experiment_folder)
    )
    return not (own.exists() and published.exists() and filecmp.cmp(own, published, shallow=False))


def publish_milestone(step: Step) -> None:
    """One that `brings` earlier steps comes with their files and its own, and `outdates` others."""
    name, folder = step.context["milestone"], step.experiment_folder
    if (manifest := read_manifest(folder)) and step.folder.name not in manifest["steps"]:
        (folder / "done").unlink(missing_ok=True)  # The other files are of other settings.
    if "brings" in step.context:
        steps = [*(Step.load(Path(each)) for each in step.context["brings"]), step]
        sources = {file: each.folder / file for each in steps for file in each.result().files}
        for file in [] if (folder / "done").exists() else step.context["outdates"]:
            (folder / file).unlink(missing_ok=True)
        for file in sources.keys() - {name}:
            copy_file(sources[file], folder / file)
    copy_file(step.folder / name, folder / name)


def copy_out(step: Step) -> tuple[list[str], dict[str, float]]:
    """The files and metrics of the experiment's own steps, but for intermediate ones."""
    folder, own = step.experiment_folder, step.earlier("own")
    results = {each.folder: each.result() for each in own if "is_intermediate" not in each.context}
    sources = {name: source / name for source in results for name in results[source].files}
    for each in {folder, *((folder / name).parent for name in sources)}:
        remove_partial_files(each)
    for name, source in sources.items():
        copy_file(source, folder / name)
    metrics = {key: value for result in results.values() for key, value in result.metrics.items()}
    return list(sources), metrics


def manifest_of(step: Step) -> Manifest:
    """All but its `files`. While a member is unfinished, it has no digest."""
    own, behind = step.earlier("own"), steps_behind(step)
    members = {each.experiment_folder.name: _digest_of(each) for each in step.earlier("members")}
    digests = [digest for each in own if (digest := each.result().digest)] + [*members.values()]
    return {
        "format": MANIFEST_FORMAT,
        "experiment": step.experiment_folder.name,
        "digest": hash_json(digests) if all(digests) else None,
        "repeatable": not any("not_repeatable" in each.context for each in behind),
        "settings": step.settings,
        **{key: step.context[key] for key in ("site", "overrides", "path_keys")},
        "published_by": step.folder.name,
        "steps": {
            each.folder.name: {"digest": each.result().digest, "code": each.code_versions()}
            for each in [*own, *step.earlier("shared")]
        },
        "members": members,
        "cost": cost_of(each.folder for each in behind),
        **_incidents(behind),
        "code": {**provenance.code_version(), "commit": provenance.git_commit()},
        "packages": provenance.packages(),
        "hardware": provenance.hardware(),
    }


def _digest_of(member: Step) -> str | None:
    manifest = read_manifest(member.experiment_folder)
    return manifest["digest"] if manifest and is_published(member) else None


def _incidents(steps: list[Step]) -> dict[str, Any]:
    places = {(step.events_file, step.folder.name) for step in steps}
    events = [
        event
        for file in dict.fromkeys(step.events_file for step in steps)
        for event in read_events(file)
        if (file, event.get("step")) in places
    ]
    restarts = (f"{e['process']} {e['cause']}" for e in events if e["event"] == "restarted")
    return {
        "restarts": dict(Counter(restarts).most_common()),
        "warnings": list(dict.fromkeys(each["warning"] for each in events if "warning" in each)),
    }


def seal(folder: Path, manifest: Manifest) -> None:
    """Remove what only earlier settings had published, and write the manifest and then `done`."""
    if earlier := read_manifest(folder):
        for name in set(earlier["files"]) - set(manifest["files"]):
            if (path := folder / name).resolve().is_relative_to(folder.resolve()):
                path.unlink(missing_ok=True)
    (folder / "done").unlink(missing_ok=True)
    write_json(folder / "manifest.json", manifest)
    if manifest["digest"]:
        with atomic_write(folder / "done") as done:
            done.write(f"{manifest['digest']}\n".encode())
