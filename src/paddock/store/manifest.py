"""Read the record of what is published in `results/NAME/`, and of its origin."""

import contextlib
from pathlib import Path
from typing import Any

from paddock.errors import InputError, suggestion
from paddock.files import read_json, require_format
from paddock.store.builds import LINKS, Build
from paddock.store.hashing import hash_content
from paddock.store.steps import RESULTS, STORE, Step

MANIFEST_FORMAT = 2
MANIFEST_FILE = "manifest.json"
MANIFEST_COPY = f"{LINKS}/published.json"
"""Snakemake deletes the manifest before it is written again, as it does any output."""
Manifest = dict[str, Any]


def read_manifest(experiment_folder: Path, name: str = MANIFEST_FILE) -> Manifest | None:
    path = experiment_folder / name
    if not path.exists():
        return None
    manifest = read_json(path)
    found = manifest.get("format") if isinstance(manifest, dict) else None
    if found == 1:
        reasons = (
            [] if manifest.get("repeatable") else ["Its settings are marked as not repeatable."]
        )
        return {"checksums": {}, "kept": {}, "sources": {}, "not_repeatable": reasons, **manifest}
    require_format(path, found, MANIFEST_FORMAT)
    return manifest


def last_manifest(experiment_folder: Path) -> Manifest | None:
    """Also if it has been deleted or damaged."""
    for name in (MANIFEST_FILE, MANIFEST_COPY):
        with contextlib.suppress(InputError):
            if manifest := read_manifest(experiment_folder, name):
                return manifest
    return None


def require_manifest(name: str) -> Manifest:
    manifest = read_manifest(RESULTS / name)
    if manifest is None:
        finished = [path.parent.name for path in RESULTS.glob(f"*/{MANIFEST_FILE}")]
        raise InputError(
            f"There is no finished experiment '{name}' in {RESULTS.resolve()}. "
            f"{suggestion(name, finished)} To build it: snakemake --cores all {RESULTS / name}/done"
        )
    return manifest


def published_steps(name: str, kind: str) -> list[Step]:
    """The steps of this kind behind experiment `name`'s results."""
    names = (each for each in require_manifest(name)["steps"] if each.startswith(f"{kind}-"))
    # A bundle has the steps, but no links to them.
    places = ((RESULTS / name / LINKS / each, STORE / each) for each in names)
    found = [path for each in places for path in [*filter(Path.exists, each)][:1]]
    if not found:
        raise InputError(f"{name} has no {kind} step, which this command needs.")
    return [Step.load(each.resolve()) for each in found]


def is_published(build: Build) -> bool:
    """Whether `results/NAME/` holds, whole, all that this build would put there."""
    folder = build.folder
    manifest = last_manifest(folder)
    return (
        manifest is not None
        and manifest["published_by"] == build.key
        and all((folder / name).exists() for name in [*manifest["files"], MANIFEST_FILE, "done"])
        and (folder / "done").read_bytes() == f"{manifest['digest']}\n".encode()
        and all(hash_content(folder / name) == each for name, each in manifest["checksums"].items())
        and _is_whole(folder)
    )


def _is_whole(folder: Path) -> bool:
    copy = folder / MANIFEST_COPY
    return not copy.exists() or copy.read_bytes() == (folder / MANIFEST_FILE).read_bytes()
