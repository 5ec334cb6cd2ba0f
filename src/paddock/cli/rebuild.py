"""Build a result again from its manifest alone, and say where the two differ."""

import functools
import os
import shutil
import subprocess
import sys
from collections.abc import Collection
from pathlib import Path
from typing import Any

from paddock.config.compose import to_yaml
from paddock.config.validation import changed_keys
from paddock.errors import PaddockError
from paddock.runtime.endings import die_with
from paddock.store.dependencies import in_words
from paddock.store.manifest import Manifest, read_manifest
from paddock.store.sources import EXPERIMENTS
from paddock.store.steps import HOMES, RESULTS, key_name

# With the first three it would find the very work that it is to check. The rest are a cluster's.
_LEFT_BEHIND = (
    *("results_folder", "datasets_folder", "data_path"),
    *("scratch_folder", "nodes", "rendezvous", "mpi"),
)
_LIKELY_CAUSE = (
    "paddock, settings, packages and hardware are the same. Unless your code or data has changed, "
    "it likely draws from an unseeded generator, reads the clock, uses threads, or keeps state "
    "in a module, a class or a file. If `paddock status` shows a restart, that may have lost state "
    "between episodes, which state_dict and load_state_dict would keep."
)


def rebuild(manifest: Manifest, scratch: Path, cores: str, overrides: str) -> Manifest:
    """Every step runs afresh in `scratch`, which must be empty. Returns the new manifest."""
    name, experiments = manifest["experiment"], dict(manifest["sources"])
    if name in experiments:  # An override has made it start from what its own file describes.
        name += "_continued"
    experiments[name] = manifest
    _mirror_repository(scratch, rebuilt=experiments.keys())
    site = {key: value for key, value in manifest["site"].items() if key not in _LEFT_BEHIND}
    for each, described in experiments.items():
        settings = _portable({**described["settings"], "site": site}, described["path_keys"])
        (scratch / EXPERIMENTS / f"{each}.yaml").write_bytes(to_yaml(settings).encode())

    command = [sys.executable, "-m", "snakemake", "--cores", cores, str(RESULTS / name / "done")]
    finished = subprocess.run(
        [*command, *(["--config", f"hydra={overrides}"] if overrides else [])],
        cwd=scratch,
        stdout=sys.stderr,
        preexec_fn=functools.partial(die_with, os.getpid()),
    )
    if finished.returncode or not (rebuilt := read_manifest(scratch / RESULTS / name)):
        raise PaddockError(f"{manifest['experiment']} could not be rebuilt. The cause is above.")
    return rebuilt


def _mirror_repository(scratch: Path, rebuilt: Collection[str]) -> None:
    """Link all that a step may read: the user's code and data, and other experiments' results."""
    for folder in (RESULTS, EXPERIMENTS):
        (scratch / folder).mkdir(parents=True)
    # A container sees only the scratch folder, and needs the scripts.
    shutil.copytree("workflow", scratch / "workflow", ignore=shutil.ignore_patterns("__pycache__"))
    left_out = {Path(".snakemake"), *(RESULTS / each for each in (*HOMES, *rebuilt))}
    for folder in (Path(), EXPERIMENTS.parent, RESULTS):
        for path in set(folder.glob("*")) - left_out:  # There may be no config/.
            if not (scratch / path).exists() and path.resolve() != scratch.resolve():
                (scratch / path).symlink_to(path.absolute())


def _portable(value: Any, path_keys: list[str], key: str = "") -> Any:
    """Settings that mean the same in another folder."""
    if isinstance(value, dict):
        prefix = f"{key}." if key else ""
        return {name: _portable(each, path_keys, prefix + name) for name, each in value.items()}
    if isinstance(value, list):
        return [_portable(each, path_keys, key) for each in value]
    if key in path_keys and Path(value).exists():
        return str(Path(value).absolute())
    return value


def differences(original: Manifest, rebuilt: Manifest) -> list[str]:
    """The steps that came out differently, and all that could explain it."""
    reasons = dict.fromkeys([*original["not_repeatable"], *rebuilt["not_repeatable"]])
    found = [f"it is not repeatable: {each}" for each in reasons]
    found += [
        f"{name} was kept, from before {in_words(e)} changed"
        for name, e in original["kept"].items()
    ]
    is_explained = bool(found)
    again = {key_name(Path(name)): step for name, step in rebuilt["steps"].items()}
    for name, step in ((key_name(Path(name)), step) for name, step in original["steps"].items()):
        if not step["digest"]:  # Their names may depend on the site.
            continue
        if name not in again:
            is_explained = True
            found.append(f"{name} had other input: a file or setting that it depends on changed")
        elif step["digest"] != again[name]["digest"]:
            same_code = step["code"] == again[name]["code"]
            is_explained |= not same_code
            found.append(f"{name} gave another result" + ("" if same_code else ", with other code"))
    parts = ("settings", "packages", "hardware")
    original = original | {"settings": {"inputs": [], **original["settings"]}}
    old, new = ({part: each[part] for part in parts} for each in (original, rebuilt))
    changes = changed_keys(old, new)
    return found + changes + ([] if is_explained or changes else [_LIKELY_CAUSE])
