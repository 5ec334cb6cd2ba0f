"""What a step needs of a machine, and what its rule therefore asks for."""

import functools
import math
from dataclasses import asdict, dataclass
from typing import Any, Self

from paddock.experiment.errors import InputError
from paddock.experiment.settings import SiteSettings
from paddock.experiment.slurm import find_partition
from paddock.experiment.steps import Step

RESOURCES = (
    *("mem_mb", "runtime", "slurm_account", "slurm_partition"),
    *("gres", "nodes", "tasks", "tasks_per_gpu", "mpi"),
)
# The plugin runs two more Snakemakes inside the job.
_SNAKEMAKES_MB = 400
# To save to a network disk. By default SLURM kills 30 s after it has asked a job to end.
_LEAST_GRACE_S = 25.0
# Asking for too little time only costs a requeue. A job's usual start is seconds of imports.
_SLACK_MIN, _START_MIN = 10, 0.07
# Of the slow cores that estimates are for, beside the AMD EPYC that the docs' figures come from.
_SLOWNESS = 3
_find_partition = functools.cache(find_partition)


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

    @classmethod
    def of(cls, step: Step) -> Self:
        return cls(**step.context["needs"])

    def as_context(self) -> dict[str, Any]:
        return {"needs": asdict(self)}

    @property
    def time_limit_min(self) -> float:
        return _SLACK_MIN + self.minutes

    @property
    def expected_core_minutes(self) -> float:
        return _START_MIN + self.minutes * self.busy_cores / _SLOWNESS

    def memory_on_mb(self, cores: int) -> int:
        return math.ceil(self.memory_mb + min(self.cores, cores) * self.memory_per_core_mb)


def expects_gpus(site: SiteSettings) -> bool:
    """`auto` takes what it finds, but a job finds only what it has asked for."""
    return site.device == "cuda" or (site.device == "auto" and bool(site.slurm.gpu_partition))


def fit_to_partition(step: Step) -> None:
    """Note the request in the step, so that the Snakemakes inside the job find the same one."""
    needs, site = Needs.of(step), step.site
    name = (site.slurm.gpu_partition if needs.gpus else None) or site.slurm.partition
    partition = _find_partition(name)
    if needs.nodes > partition.nodes:  # SLURM would leave it in the queue for ever.
        raise InputError(
            f"Setting 'site.nodes' is {needs.nodes}, but partition {partition.name} has only "
            f"{partition.nodes}."
        )
    if needs.gpus and not partition.has_gpus:
        raise InputError(
            f"Training is to use GPUs, but partition {partition.name} has none. Name another in "
            "site.slurm.gpu_partition, or set site.device to cpu."
        )
    cores = min(needs.cores, partition.cores)
    minutes = min(
        needs.time_limit_min, partition.time_limit_s / 60, site.slurm.time_limit_min or math.inf
    )
    request: dict[str, Any] = {
        "threads": cores,
        "mem_mb": needs.memory_on_mb(cores) + _SNAKEMAKES_MB,
        "runtime": math.ceil(minutes),
        "slurm_account": site.slurm.account,
        "slurm_partition": partition.name,
    }
    if needs.gpus:
        # `gres` counts per node. Unless told not to, the plugin would start a task for each GPU.
        parts = "gpu", site.slurm.gpu_type, str(min(needs.gpus, site.slurm.gpus_per_node))
        request |= {"gres": ":".join(filter(None, parts)), "tasks_per_gpu": 0}
    if needs.nodes > 1:
        # Without `mpi`, the plugin would confine the rule to a step on one node.
        request |= {"nodes": needs.nodes, "tasks": needs.nodes, "mpi": "srun"}
    grace_s = max(site.stop_timeout_s, _LEAST_GRACE_S)
    step.context.update(slurm=request, site=site.plain() | {"stop_timeout_s": grace_s})


def request_of(step: Step) -> dict[str, Any]:
    """`threads`, and those of the `RESOURCES` that apply."""
    needs = Needs.of(step)
    return step.context.get("slurm") or {
        "threads": needs.cores,
        "mem_mb": needs.memory_on_mb(needs.cores),
        "runtime": math.ceil(needs.time_limit_min),
    }
