"""The training and evaluation jobs of any study that learns. Imports no torch."""

import dataclasses
import sys
from pathlib import Path

from paddock.algos.kinds import Evaluation, Training
from paddock.config.factories import resolve
from paddock.config.settings import SiteSettings
from paddock.envs.launch import add_workers
from paddock.envs.settings import ChunkSpec
from paddock.runtime.hub import work_across_nodes
from paddock.runtime.launchers import require_container
from paddock.runtime.member import WorkerSpecs
from paddock.runtime.serving import served_worker
from paddock.runtime.spec import ProcessSpec
from paddock.runtime.supervised import (
    add_server,
    evaluate_under_supervision,
    finish,
    supervisor_for,
    work_here,
    worker_for,
)
from paddock.runtime.supervisor import Supervisor
from paddock.store.steps import Step

VALIDATOR = "validator"
_LEARN = "paddock.algos.training:learn"
_WORTH_A_FORK_SERVER_MIN = 2
_NVIDIA_DRIVER = Path("/dev/nvidiactl")
_ON_LOOPBACK = {
    "TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1",
    "GLOO_SOCKET_IFNAME": "lo",
    "NCCL_SOCKET_IFNAME": "lo",
}


def chunks_of(step: Step) -> list[ChunkSpec]:
    return resolve(step.details_as(Training).chunks)(step)


def train(step: Step) -> None:
    """Simulators and a learner, under one supervisor on each node."""
    if step.in_foreground:
        work_here(step, worker_for(step, "learner", _LEARN))
        return
    if step.site.nodes > 1:
        work_across_nodes(step)
        return
    with supervisor_for(step) as supervisor:
        learner = _add_simulators(step, supervisor, node=0)
        supervisor.wait_until_ready()  # Their start-up is not to count against the learner's.
        finish(step, supervisor, learner)


def launch_workers(step: Step, supervisor: Supervisor, node: int) -> WorkerSpecs:
    learner = _add_simulators(step, supervisor, node)
    return lambda rendezvous: [
        dataclasses.replace(learner, environment={**learner.environment, **rendezvous})
    ]


def _add_simulators(step: Step, supervisor: Supervisor, node: int) -> ProcessSpec:
    """Add the simulators of this node's ranks, and describe the learner that runs those ranks."""
    site, chunks = step.site, chunks_of(step)
    given = step.settings["algo"]["ranks"]  # Parsing them all would load the user's learner.
    ranks = len(chunks) if given == "per_simulator" else given
    here = ranks // site.nodes
    # Chunk i belongs to rank i % ranks, on however many nodes.
    own = [chunk for index, chunk in enumerate(chunks) if index % ranks // here == node]
    is_long = step.needs.minutes > _WORTH_A_FORK_SERVER_MIN
    addresses = add_workers(supervisor, own, step.cores, here, forks=is_long)
    if "validation" in step.settings and node == 0:
        worker, _ = served_worker(
            supervisor, VALIDATOR, "paddock.algos.validation", str(step.folder)
        )
        worker = dataclasses.replace(
            worker, container=site.containers.evaluator, memory_cap_mb=None
        )
        server = chunks[0].server
        supervisor.add(add_server(supervisor, server, worker, len(own)) if server else worker)
    learner = worker_for(step, "learner", _LEARN, *map(str, addresses))
    # Its typo should not show only after a week. But another node may have other Docker images.
    later = site.containers.evaluator
    if later and node == 0 and not (step.is_submitted and later.engine == "docker"):
        require_container(later)
    learner = placed_as_learner(learner, site)
    if ranks == 1:
        return learner
    return under_torchrun(learner, supervisor.private_folder, here, site.nodes, node)


def placed_as_learner(learner: ProcessSpec, site: SiteSettings) -> ProcessSpec:
    """In the site's container for learners, if it has one, and with sight of the GPUs."""
    has_gpus = site.device == "cuda" or (site.device == "auto" and _NVIDIA_DRIVER.exists())
    # Other jobs' reservations on GPUs show only in the host's network.
    needs_host = has_gpus or site.nodes > 1 or site.wandb.project
    if (container := site.containers.learner) and needs_host and not container.network:
        container = container.model_copy(update={"network": "host"})
    return dataclasses.replace(learner, container=container, gpus="all" if has_gpus else ())


def evaluate(step: Step) -> None:
    evaluate_under_supervision(step, "evaluator", step.details_as(Evaluation).evaluator)


def under_torchrun(
    spec: ProcessSpec, private_folder: Path, ranks_here: int, nodes: int = 1, node: int = 0
) -> ProcessSpec:
    """A copy of a `python -m` process for each rank. torchrun restarts none."""
    place = map(str, (private_folder, ranks_here, nodes, node))
    argv = [sys.executable, "-m", "paddock.algos.torchrun", *place, *spec.argv[1:]]
    environment = {**spec.environment, **(_ON_LOOPBACK if nodes == 1 else {})}
    return dataclasses.replace(spec, argv=argv, environment=environment)
