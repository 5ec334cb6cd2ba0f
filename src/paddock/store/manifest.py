"""Read the record of what is published in `results/NAME/`, and of its origin."""

from pathlib import Path
from typing import Any

from paddock.errors import InputError, suggestion
from paddock.files import (
    read_json,
    require_format,
)
from paddock.store.steps import RESULTS, Step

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
