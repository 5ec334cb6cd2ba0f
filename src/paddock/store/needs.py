"""What a step needs of a machine."""

import math
from dataclasses import dataclass

from paddock.config.settings import SiteSettings

# Asking for too little time only costs a requeue. A job's usual start is seconds of imports.
_SLACK_MIN, START_MIN = 10, 0.07
# Of the slow cores that estimates are for, beside the AMD EPYC that the docs' figures come from.
_SLOWNESS = 3
GPU_SPEED_UP = 100
"""Of a large network, beside one slow core. It is a guess, as no GPU has been measured."""


@dataclass(frozen=True)
class Needs:
    """Estimates from the settings, for each node. They err on the generous side."""

    memory_mb: float
    minutes: float = 0
    """Of its work on slow cores, without its start."""
    cores: int = 1
    """That the step can use. It runs on fewer too."""
    busy_cores: float = 1
    """That `minutes` counts on, over all nodes."""
    memory_per_core_mb: float = 0
    gpus: int = 0
    nodes: int = 1
    disk_mb: float = 10
    correction: float = 1
    """By which similar steps here have taken longer than their `minutes` suggested."""

    @property
    def time_limit_min(self) -> float:
        return _SLACK_MIN + self.minutes * self.correction

    @property
    def expected_core_minutes(self) -> float:
        return START_MIN + self.work_core_minutes * self.correction

    @property
    def work_core_minutes(self) -> float:
        """Without its start, and uncorrected."""
        return self.minutes * self.busy_cores / _SLOWNESS

    def memory_on_mb(self, cores: int) -> int:
        return math.ceil(self.memory_mb + min(self.cores, cores) * self.memory_per_core_mb)


def expects_gpus(site: SiteSettings) -> bool:
    """`auto` takes what it finds, but a job finds only what it has asked for."""
    return site.device == "cuda" or (site.device == "auto" and bool(site.slurm.gpu_partition))
