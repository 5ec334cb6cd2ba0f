"""A supervised process, described as data."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class ProcessSpec:
    name: str
    """Names the process in events and errors, and its log file."""
    argv: Sequence[str]
    environment: Mapping[str, str] = field(default_factory=dict)
    """Variables on top of the supervisor's own."""
    is_ready: Callable[[], bool] | None = None
    """A quick probe for a real answer. Without one, the process is ready once it has started."""
    startup_timeout_s: float = 300.0


def maths_threads(count: int) -> dict[str, str]:
    """Variables that fix the thread count, which Snakemake would take from `--cores`."""
    libraries = ("OMP", "MKL", "OPENBLAS", "NUMEXPR", "NUMBA")
    return {f"{library}_NUM_THREADS": str(count) for library in libraries}
