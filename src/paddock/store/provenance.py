"""Which code, packages and machine made a result."""

import functools
import hashlib
import importlib.metadata
import os
import platform
import subprocess
from pathlib import Path
from typing import Any

import psutil

import paddock

_PACKAGE = Path(paddock.__file__).parent
# With these a maths library rounds as it would on another kind of CPU.
_INSTRUCTION_SET_VARIABLES = (
    *("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "MKL_CBWR", "MKL_ENABLE_INSTRUCTIONS"),
    *("ATEN_CPU_CAPABILITY", "ONEDNN_MAX_CPU_ISA", "NUMBA_CPU_NAME", "NUMBA_CPU_FEATURES"),
    *("NPY_DISABLE_CPU_FEATURES", "NPY_ENABLE_CPU_FEATURES"),
)


def hash_sources(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted(folder.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:12]


@functools.cache
def code_version() -> dict[str, Any]:
    """The release, and a hash of the source that also tells uncommitted edits apart."""
    return {"version": paddock.__version__, "source": hash_sources(_PACKAGE)}


def git_commit() -> str | None:
    """The experiment repository's commit, with "-dirty" if any file differs or is not added."""

    def git(*words: str) -> str:
        command = ["git", "--no-optional-locks", *words]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()

    try:
        edits = git("status", "--porcelain", "--", ".", ":!results", ":!.snakemake")
        return git("rev-parse", "HEAD") + "-dirty" * bool(edits)
    except (FileNotFoundError, subprocess.CalledProcessError):
        return None


def packages() -> dict[str, str]:
    installed = {each.name: each.version for each in importlib.metadata.distributions()}
    return {"python": platform.python_version(), **dict(sorted(installed.items()))}


def instruction_set_variables() -> dict[str, str]:
    return {name: os.environ[name] for name in _INSTRUCTION_SET_VARIABLES if name in os.environ}


def hardware() -> dict[str, Any]:
    cpu_lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = (line.partition(":")[2].strip() for line in cpu_lines if line.startswith("model name"))
    return {
        "system": platform.platform(),
        "cpu": next(models, platform.machine()),
        "cores": len(os.sched_getaffinity(0)),
        "memory_gib": round(psutil.virtual_memory().total / 2**30, 1),
        **instruction_set_variables(),
    }
