"""A supervised process, described as data."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from paddock.experiment.settings import ContainerSettings


@dataclass(frozen=True)
class ProcessSpec:
    name: str
    """Names the process in events and errors, and its log file."""
    argv: Sequence[str]
    environment: Mapping[str, str] = field(default_factory=dict)
    """Variables on top of the supervisor's own, of which a container gets only paddock's."""
    is_ready: Callable[[], bool] | None = None
    """A quick probe for a real answer. A process is also ready once it reports progress, and one
    with neither probe nor pulse as soon as it has started."""
    has_pulse: bool = False
    """Whether it calls `paddock.supervisor.pulse`, so that silence means it is frozen."""
    memory_cap_mb: float | None = None
    """On the resident memory of the process and its descendants."""
    container: ContainerSettings | None = None
    gpus: Sequence[str] | Literal["all"] = ()
    """The ids of those that it may use. Outside a container, naming none hides none."""
    ports: Sequence[int] = ()
    """That it serves on."""
    on_failure: Callable[[str], None] | None = None
    """Takes the cause, in place of a restart, for a process that cannot be replaced alone."""


def maths_threads(count: int) -> dict[str, str]:
    """Variables that fix the thread count, which Snakemake would take from `--cores`."""
    libraries = ("OMP", "MKL", "OPENBLAS", "NUMEXPR", "NUMBA")
    return {f"{library}_NUM_THREADS": str(count) for library in libraries}
