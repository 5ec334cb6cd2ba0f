"""The supervised job. A robot is imported only by its process."""

import dataclasses

from paddock.runtime.gpus import wait_for_gpu_slot
from paddock.runtime.supervised import finish, supervisor_for, worker_for
from paddock.store.steps import Step


def fill(step: Step) -> None:
    site, name = step.site, f"shard-{step.settings['seeds']['first_seed']}"
    worker = worker_for(step, name, "paddock.studies.pac_bayes.matrix:fill_shard")
    with supervisor_for(step) as supervisor:
        gpus = wait_for_gpu_slot(supervisor, name) if step.settings["robot"]["uses_torch"] else []
        worker = dataclasses.replace(
            worker,
            environment={**worker.environment, "PADDOCK_DEVICE": "cuda" if gpus else "cpu"},
            gpus=gpus,
            container=site.containers.simulators,
            memory_cap_mb=site.simulator_memory_mb,
        )
        finish(step, supervisor, worker)
