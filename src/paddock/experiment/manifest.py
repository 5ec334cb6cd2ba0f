"""Publish an experiment's current results in `results/NAME/`, with a record of their origin."""

import filecmp
from pathlib import Path
from typing import Any

from paddock.experiment import provenance
from paddock.experiment.errors import InputError, suggestion
from paddock.experiment.files import (
    atomic_write,
    copy_file,
    hash_json,
    read_json,
    remove_partial_files,
    require_format,
    write_json,
)
from paddock.experiment.steps import RESULTS, Step

MANIFEST_FORMAT = 1


def read_manifest(experiment_folder: Path) -> dict[str, Any] | None:
    path = experiment_folder / "manifest.json"
    if not path.exists():
        return None
    manifest = read_json(path)
    require_format(path, manifest.get("format"), MANIFEST_FORMAT)
    return manifest


def require_manifest(name: str) -> dict[str, Any]:
    manifest = read_manifest(RESULTS / name)
    if manifest is None:
        finished = [path.parent.name for path in RESULTS.glob("*/manifest.json")]
        raise InputError(
            f"There is no finished experiment '{name}' in {RESULTS.resolve()}. "
            f"{suggestion(name, finished)} To build it: snakemake --cores all {RESULTS / name}/done"
        )
    return manifest


def published_step(name: str, kind: str) -> Step:
    """The step of this kind behind experiment `name`'s current results."""
    for folder in require_manifest(name)["steps"]:
        if folder.startswith(f"{kind}-"):
            return Step.load(RESULTS / name / "steps" / folder)
    raise InputError(f"{name} has no {kind} step, which this command needs.")


def is_published(step: Step) -> bool:
    """Whether `results/NAME/` holds all that this publishing step would put there."""
    folder = step.experiment_folder
    manifest = read_manifest(folder)
    return (
        manifest is not None
        and step.description.exists()
        and manifest["published_by"] == step.folder.name
        and all((folder / name).exists() for name in [*manifest["files"], "done"])
    )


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


def publish(step: Step) -> None:
    """Copy out the files and metrics of the experiment's own steps, but for intermediate ones."""
    folder = step.experiment_folder
    own = step.earlier("own")
    results = {each.folder: each.result() for each in own if "is_intermediate" not in each.context}
    sources = {name: source / name for source in results for name in results[source].files}

    for each in {folder, *((folder / name).parent for name in sources)}:
        remove_partial_files(each)
    if earlier_manifest := read_manifest(folder):
        for name in set(earlier_manifest["files"]) - set(sources):
            if (path := folder / name).resolve().is_relative_to(folder.resolve()):
                path.unlink(missing_ok=True)
    for name, source in sources.items():
        copy_file(source, folder / name)
    metrics = {key: value for result in results.values() for key, value in result.metrics.items()}
    write_json(folder / "metrics.json", metrics)

    manifest = {
        "format": MANIFEST_FORMAT,
        "experiment": folder.name,
        "digest": hash_json([digest for each in own if (digest := each.result().digest)]),
        "repeatable": not any("not_repeatable" in each.context for each in own),
        "settings": step.settings,
        "site": step.context["site"],
        "path_keys": step.context["path_keys"],
        "published_by": step.folder.name,
        "steps": {
            each.folder.name: {"digest": each.result().digest, "code": each.code_versions()}
            for each in [*own, *step.earlier("shared")]
        },
        "files": [*sources, "metrics.json"],
        "code": {**provenance.code_version(), "commit": provenance.git_commit()},
        "packages": provenance.packages(),
        "hardware": provenance.hardware(),
    }
    write_json(folder / "manifest.json", manifest)
    with atomic_write(folder / "done") as done:
        done.write(f"{manifest['digest']}\n".encode())
