"""A supervised process, described as data."""

import socket
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from paddock.config.settings import ContainerSettings


class AcrossNodes(BaseModel):
    """The details of a step that can span several nodes."""

    launch_workers: str
    """The `module:function` that starts one node's processes."""


@dataclass(frozen=True)
class SignOfLife:
    """For a program with no heartbeat."""

    sign: Callable[[], Any]
    ailment: Callable[[Any, float], str | None]
    """Takes the sign, and for how many seconds it has stayed the same. Says what is wrong."""


@dataclass(frozen=True)
class ProcessSpec:
    name: str
    """Names the process in events and errors, and its log file."""
    argv: Sequence[str]
    environment: Mapping[str, str] = field(default_factory=dict)
    """Variables on top of the supervisor's own, of which a container gets only paddock's."""
    folder: Path | None = Path()
    """Where it works. None: where its Docker image says."""
    finishes: bool = False
    """Whether its work can come to an end, so that status 0 is no failure."""

    after: Sequence[str] = ()
    """It starts once these are ready, or have finished if they can. It is stopped before them."""
    together: str | None = None
    """When one of the processes with this label fails, all are replaced."""
    start_interval_s: float = 0.0
    """The least time since the start of another `NAME-N` with the same name."""
    preload: tuple[str, ...] = ()
    """For a `python -m` process: a `module:function` and its arguments, for its slow imports.

    Its replacements are then forked from a process that has called that.
    """
    argv_now: Callable[[], Sequence[str]] | None = None
    """Is added to `argv`, for arguments that differ from one start to the next."""
    before_start: Callable[[], None] | None = None
    """Clears away what a predecessor may have left out of the reaper's reach."""
    on_failure: Callable[[str], None] | None = None
    """Takes the cause, in place of a restart, for a process that this node cannot replace alone."""
    hopeless: Mapping[str, str] = field(default_factory=dict)
    """If it fails with one of these texts at the end of its log, it is not started again.

    Each has the advice to give.
    """

    is_ready: Callable[[], bool] | None = None
    """A quick probe for a real answer. A process is also ready once it reports progress, and one
    with neither probe nor heartbeat as soon as it has started."""
    has_heartbeat: bool = False
    """Whether it calls `paddock.runtime.heartbeat`, so that silence means it is frozen."""
    sign_of_life: SignOfLife | None = None
    progress: Callable[[], int] | None = None
    """How far its work has come, for a program that keeps no heartbeat."""

    memory_cap_mb: float | None = None
    """On the resident memory of the process and its descendants."""
    container: ContainerSettings | None = None
    refuses_root: bool = False
    """Where Docker would run it as root, it gets another user."""
    needs_paths: Sequence[Path] = ()
    """That a container must have, beside the repository and the results."""
    gpus: Sequence[str] | Literal["all"] = ()
    """The ids of those that it may use. Outside a container, naming none hides none."""
    ports: Sequence[int] = ()
    """That it serves on."""


def is_listening(port: int, host: str = "127.0.0.1") -> bool:
    """As a probe, it gets through only once. Some servers crash after many."""
    try:
        socket.create_connection((host, port), timeout=2).close()
    except OSError:
        return False
    return True


def maths_threads(count: int) -> dict[str, str]:
    """Fix the thread count, which Snakemake would take from `--cores`, and the order of sets."""
    libraries = ("OMP", "MKL", "OPENBLAS", "NUMEXPR", "NUMBA")
    threads = {f"{library}_NUM_THREADS": str(count) for library in libraries}
    return threads | {"PYTHONHASHSEED": "0"}
