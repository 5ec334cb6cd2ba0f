"""What a step that maps needs to know, and needs of the machine."""

import importlib.util
import math
import os
import shutil
import sys
from pathlib import Path

from pydantic import BaseModel

from paddock.config.settings import SiteSettings
from paddock.errors import InputError
from paddock.store.needs import Needs

_DRIVER_MB, _MOST_CORES_PER_NODE = 1200, 256


def uses_mpi(site: SiteSettings) -> bool:
    return site.mpi.ranks is not None or site.nodes > 1


def find_mpiexec() -> str | None:
    """The mpich wheel's comes first, as mpi4py loads that library before the system's.

    If mpi4py is told to load another, the launcher is that on the PATH.
    """
    if "MPI4PY_LIBMPI" in os.environ:
        return shutil.which("mpiexec")
    places = [str(Path(sys.executable).parent), *os.get_exec_path()]
    return shutil.which("mpiexec", path=os.pathsep.join(places))


class ParallelMap(BaseModel):
    """The details of a step that maps."""

    driver: str
    """The `module:function` of its `Driver`."""
    make_worker: str
    """That of its `WorkerFactory`."""
    tasks: int
    """The most in one map."""


def parallel_needs(
    site: SiteSettings, tasks: int, cpu_minutes: float, worker_mb: float = 300
) -> Needs:
    if uses_mpi(site):
        _require_mpi(site)
    workers = site.mpi.ranks - 1 if site.mpi.ranks else min(site.workers or tasks, tasks)
    busy = min(workers, 8 * site.nodes)  # It may get fewer than it asks.
    return Needs(
        memory_mb=_DRIVER_MB,
        minutes=cpu_minutes / busy,
        busy_cores=busy,
        cores=min(math.ceil(workers / site.nodes), _MOST_CORES_PER_NODE),
        memory_per_core_mb=worker_mb,
        nodes=site.nodes,
    )


def _require_mpi(site: SiteSettings) -> None:
    key = "site.mpi.ranks" if site.mpi.ranks else "site.nodes"
    if not importlib.util.find_spec("mpi4py"):
        raise InputError(
            f"Setting '{key}' asks for MPI, but mpi4py is not installed: pip install mpi4py, and "
            "also mpich if this machine has no MPI. Local workers need neither."
        )
    if site.containers.learner or site.containers.simulators:
        raise InputError(
            f"Setting '{key}' asks for MPI, whose ranks cannot be put in site.containers. Unset "
            "those, or run all of Snakemake in the container."
        )
    if site.mpi.ranks and site.mpi.ranks < site.nodes:
        raise InputError(f"Setting 'site.mpi.ranks' must be at least site.nodes, {site.nodes}.")
