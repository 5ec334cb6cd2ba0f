"""Make a site's settings take effect: where files go, and what a job's processes inherit."""

import contextlib
import os
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from string import Template

import psutil

from paddock.config.settings import SiteSettings
from paddock.errors import InputError
from paddock.files import hash_json
from paddock.store.recording import is_recording, start_recording
from paddock.store.steps import STORE, Step

_REPOSITORIES = "repositories"
# `module` is a shell function. Lmod and Environment Modules both define it in this file.
_LOAD_MODULES = '. "$MODULESHOME/init/bash" && module load "$@" >&2 && env -0'


def link_elsewhere(folder: Path, site: SiteSettings, key: str) -> None:
    """Targets stay under `results/`, so a folder that belongs elsewhere is a link."""
    if root := getattr(site, key):
        target = root.resolve() / folder.name
        if folder.is_symlink() and folder.resolve() != target and not _has_run(folder):
            folder.unlink()  # Nothing has run there, as after a dry run with a typo.
        if folder.resolve() != target and (folder.exists() or folder.is_symlink()):
            raise InputError(
                f"Setting 'site.{key}' puts {folder} in {root}, but it is at {folder.resolve()}. "
                f"Move it to {target}, and remove any link that is left at {folder}."
            )
        target.mkdir(parents=True, exist_ok=True)
        if not folder.exists():
            folder.parent.mkdir(exist_ok=True)
            folder.symlink_to(target)
    elif folder.is_symlink() and not folder.exists():
        raise InputError(f"{folder} leads to {folder.readlink()}, which is gone. Remove the link.")


def _has_run(folder: Path) -> bool:
    return any(folder.glob("*/job.log")) or any(folder.glob("steps/*/job.log"))


def link_step_elsewhere(step: Step) -> None:
    """Each has a link of its own, since experiments can differ in `site.results_folder`."""
    root, folder = step.site.results_folder, step.folder
    if not (root and folder.parent == STORE):
        return
    store = root.resolve() / STORE.name
    if not (folder.exists() or folder.is_symlink()):
        (store / folder.name).mkdir(parents=True, exist_ok=True)
        if not folder.exists():
            folder.symlink_to(store / folder.name)
    if not (mark := store / _REPOSITORIES / hash_json(str(Path.cwd()))[:16]).is_symlink():
        mark.parent.mkdir(parents=True, exist_ok=True)
        mark.symlink_to(Path.cwd())


def is_linked_by_another_repository(folder: Path) -> bool:
    """Repositories may have one `site.results_folder`, as a copy of one does."""
    real = folder.resolve()
    others = (
        each for each in real.parent.glob(f"{_REPOSITORIES}/*") if each.resolve() != Path.cwd()
    )
    return any((each / folder).resolve() == real for each in others)


def enter(step: Step) -> None:
    """Set the variables that this process hands on to those that do `step`'s work."""
    if modules := step.site.modules:
        loaded = variables_with_modules(modules)
        os.environ.clear()
        os.environ.update(loaded)
    if given := step.site.scratch_folder:
        if "$" in (expanded := Template(str(given)).safe_substitute(_variables_of_job(step))):
            raise InputError(f"Setting 'site.scratch_folder': a variable in {given} is not set.")
        (scratch := Path(expanded).expanduser().absolute()).mkdir(parents=True, exist_ok=True)
        os.environ["TMPDIR"] = tempfile.tempdir = str(scratch)
    if is_recording():  # The modules may have replaced PYTHONPATH, and the scratch folder is new.
        start_recording(step)


def _variables_of_job(step: Step) -> dict[str, str]:
    """Snakemake's plugin drops most of SLURM's, which the job's script still has."""
    variables = dict(os.environ)
    for parent in psutil.Process().parents() if step.is_submitted else ():
        with contextlib.suppress(psutil.Error):
            if (theirs := parent.environ()).get("SLURM_JOB_ID") == variables["SLURM_JOB_ID"]:
                variables = theirs | variables
    return variables


def variables_with_modules(modules: Sequence[str]) -> dict[str, str]:
    if "MODULESHOME" not in os.environ:
        raise InputError(
            "Setting 'site.modules': MODULESHOME is not set. Start from a shell in which `module` "
            "works, or name no modules."
        )
    done = subprocess.run(["bash", "-c", _LOAD_MODULES, "bash", *modules], capture_output=True)
    if done.returncode:
        raise InputError(f"Setting 'site.modules': {os.fsdecode(done.stderr).strip()}")
    return dict(entry.split("=", 1) for entry in os.fsdecode(done.stdout).split("\0") if entry)
