"""What a step's rule asks of the scheduler, given the step's needs."""

import functools
import math
from dataclasses import replace
from typing import Any

from paddock.errors import InputError
from paddock.runtime.slurm import find_partition
from paddock.store.steps import Step

RESOURCES = (
    *("mem_mb", "runtime", "slurm_account", "slurm_partition"),
    *("gres", "nodes", "tasks", "tasks_per_gpu", "mpi"),
)
# The plugin runs two more Snakemakes inside the job.
_SNAKEMAKES_MB = 400
# To save to a network disk. By default SLURM kills 30 s after it has asked a job to end.
_LEAST_GRACE_S = 25.0
_find_partition = functools.cache(find_partition)


def fit_to_partition(step: Step) -> Step:
    """Note the request in the step, so that the Snakemakes inside the job find the same one."""
    needs, site = step.needs, step.site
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
    return replace(step, slurm=request, site=site.model_copy(update={"stop_timeout_s": grace_s}))


def request_of(step: Step) -> dict[str, Any]:
    """`threads`, and those of the `RESOURCES` that apply."""
    needs = step.needs
    return step.slurm or {
        "threads": needs.cores,
        "mem_mb": needs.memory_on_mb(needs.cores),
        "runtime": math.ceil(needs.time_limit_min),
    }
