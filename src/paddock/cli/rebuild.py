"""Build a result again from its manifest alone, and say where the two differ."""

import functools
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from paddock.config.compose import to_yaml
from paddock.config.validation import changed_keys
from paddock.errors import PaddockError
from paddock.runtime.endings import die_with
from paddock.store.manifest import read_manifest
from paddock.store.runs import experiment_folders
from paddock.store.steps import RESULTS

Manifest = dict[str, Any]
# With the first three it would find the very work that it is to check. The rest are a cluster's.
_LEFT_BEHIND = (
    *("results_folder", "datasets_folder", "data_path"),
    *("scratch_folder", "nodes", "rendezvous", "mpi"),
)


def rebuild(manifest: Manifest, scratch: Path, cores: str, overrides: str) -> Manifest:
    """Every step runs afresh in `scratch`, which must be empty. Returns the new manifest."""
    name = manifest["experiment"]
    (scratch / RESULTS).mkdir(parents=True)
    # Other experiments are there to be read, as settings such as `init_from` may name them.
    others = [folder for folder in experiment_folders() if folder.name != name]
    for path in (Path("Snakefile"), Path("workflow"), Path("profiles"), *others):
        (scratch / path).symlink_to(path.resolve())
    experiment_file = scratch / "config" / "experiment" / f"{name}.yaml"
    experiment_file.parent.mkdir(parents=True)
    site = {key: value for key, value in manifest["site"].items() if key not in _LEFT_BEHIND}
    settings = _portable({**manifest["settings"], "site": site}, manifest["path_keys"])
    experiment_file.write_bytes(to_yaml(settings).encode())

    command = [sys.executable, "-m", "snakemake", "--cores", cores, str(RESULTS / name / "done")]
    search_path = os.getenv("PYTHONPATH"), str(Path.cwd())  # For the user's modules.
    finished = subprocess.run(
        [*command, *(["--config", f"hydra={overrides}"] if overrides else [])],
        cwd=scratch,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, search_path))},
        stdout=sys.stderr,
        preexec_fn=functools.partial(die_with, os.getpid()),
    )
    if finished.returncode or not (rebuilt := read_manifest(scratch / RESULTS / name)):
        raise PaddockError(f"{name} could not be rebuilt. The cause is above.")
    return rebuilt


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
    found = [] if original["repeatable"] else ["its settings are marked as not repeatable"]
    for name, step in original["steps"].items():
        if not step["digest"]:  # Their names may depend on the site.
            continue
        if name not in rebuilt["steps"]:
            found.append(f"{name} had other input: a file or setting that it depends on changed")
        elif step["digest"] != rebuilt["steps"][name]["digest"]:
            same_code = step["code"] == rebuilt["steps"][name]["code"]
            found.append(f"{name} gave another result" + ("" if same_code else ", with other code"))
    parts = ("settings", "packages", "hardware")
    old, new = ({part: each[part] for part in parts} for each in (original, rebuilt))
    return found + changed_keys(old, new)
