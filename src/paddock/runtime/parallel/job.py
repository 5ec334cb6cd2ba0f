"""The job of a step that maps: start its driver and its workers, or its MPI ranks."""

import functools
import logging
import os
import re
import sys
from dataclasses import replace

from paddock.errors import InputError
from paddock.runtime import slurm
from paddock.runtime.parallel.plan import ParallelMap, find_mpiexec, uses_mpi
from paddock.runtime.serving import served_worker
from paddock.runtime.spec import ProcessSpec, maths_threads
from paddock.runtime.supervised import finish, supervisor_for, work_here, worker_for
from paddock.runtime.supervisor import Supervisor
from paddock.store.steps import Step

log = logging.getLogger(__name__)
_DRIVE_LOCALLY = "paddock.runtime.parallel.driver:drive_locally"
# MPICH would otherwise ask SLURM for a step inside this one, and open its ranks to the network.
_ON_ONE_MACHINE = {
    "HYDRA_IFACE": "lo",
    "HYDRA_RMK": "user",
    "HYDRA_LAUNCHER": "fork",
    "UCX_TLS": "self,sm",
    # Open MPI 4 and 5 would take one slot from SLURM's one task, or else one for each core.
    **dict.fromkeys(("OMPI_MCA_ras", "OMPI_MCA_plm", "PRTE_MCA_ras", "PRTE_MCA_plm"), "^slurm"),
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    # Jobs that share a machine would all bind their ranks to its first cores.
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "PRTE_MCA_hwloc_default_binding_policy": "none",
    "OMPI_MCA_btl": "^tcp",
    "OMPI_MCA_oob_tcp_if_include": "lo",
}
# The longest sleep, in seconds, of a rank that waits. At mpi4py's 0.001 it takes 8% of a core.
_NAPS = {"MPI4PY_FUTURES_BACKOFF": "0.005"}


def work_in_parallel(step: Step) -> None:
    if step.in_foreground:
        work_here(step, worker_for(step, "lead", _DRIVE_LOCALLY))
        return
    with supervisor_for(step) as supervisor:
        driver = _on_mpi(step) if uses_mpi(step.site) else _with_workers(step, supervisor)
        finish(step, supervisor, driver)


def _with_workers(step: Step, supervisor: Supervisor) -> ProcessSpec:
    site = step.site
    count = site.workers_for(step.details_as(ParallelMap).tasks, step.cores)
    # The driver only waits during a map, so it may as well be the one worker.
    is_alone = count == 1 and not (site.containers.simulators or site.simulator_memory_mb)
    addresses = []
    for index in range(0 if is_alone else count):
        worker, address = served_worker(
            supervisor, f"worker-{index}", "paddock.runtime.parallel.worker", str(step.folder)
        )
        supervisor.add(worker)
        addresses.append(str(address))
    driver = worker_for(step, "lead", _DRIVE_LOCALLY, *addresses)
    container = site.containers.learner
    if container and site.wandb.project and not container.network:
        container = container.model_copy(update={"network": "host"})
    return replace(driver, container=container)


def _on_mpi(step: Step) -> ProcessSpec:
    site, is_submitted = step.site, step.is_submitted
    if site.nodes > 1 and not (is_submitted or (site.mpi.ranks and site.mpi.flags)):
        raise InputError(
            f"Setting 'site.nodes' is {site.nodes}. Use --profile slurm, or set site.mpi.ranks "
            "and name the hosts, this one first, in site.mpi.flags."
        )
    ranks = site.mpi.ranks or site.nodes * step.cores + 1
    if site.mpi.ranks and ranks - 1 > (tasks := step.details_as(ParallelMap).tasks):
        log.warning(
            "Warning: %d ranks share %d chunks. A lower chunk_size makes more.", ranks, tasks
        )
    program = [sys.executable, "-m", "paddock.runtime.parallel.ranks", str(step.folder), str(ranks)]
    variables = maths_threads(1) | _unless_set(_NAPS | (_ON_ONE_MACHINE if site.nodes == 1 else {}))
    spec = ProcessSpec("ranks", program, variables, finishes=True, has_heartbeat=True)
    if is_submitted and site.nodes > 1 and site.mpi.launcher != "mpiexec":
        return _under_srun(step, spec, ranks)
    if not (mpiexec := find_mpiexec()):
        raise InputError(
            "Setting 'site.mpi': there is no mpiexec on the PATH. Name MPI's module in "
            "site.modules, or pip install mpich."
        )
    return replace(spec, argv=[mpiexec, "-n", str(ranks), *site.mpi.flags, *program])


def _unless_set(defaults: dict[str, str]) -> dict[str, str]:
    return {name: os.getenv(name, value) for name, value in defaults.items()}


def _under_srun(step: Step, spec: ProcessSpec, ranks: int) -> ProcessSpec:
    """Ranks are dealt out like cards, from this node on: the first must share our heartbeat."""
    nodes, name = slurm.allocated_nodes(), f"ranks-{step.folder.name}"
    places = ",".join(nodes[rank % len(nodes)] for rank in range(ranks))
    srun = ["srun", f"--job-name={name}", f"--ntasks={ranks}", "--cpus-per-task=1"]
    srun += ["--distribution=arbitrary", f"--nodelist={places}", "--overcommit", "--overlap"]
    srun += ["--cpu-bind=none", "--kill-on-bad-exit", "--export=ALL", "--unbuffered"]
    if re.search(r"^MpiDefault *= (none|\(null\))", slurm.ask("scontrol", "show", "config"), re.M):
        srun.append("--mpi=pmi2")
    return replace(
        spec,
        argv=[*srun, *step.site.mpi.flags, *spec.argv],
        environment={**spec.environment, **slurm.client_variables()},
        # Its tasks are SLURM's children, so they outlive an srun that was killed.
        before_start=functools.partial(slurm.kill_own_steps, name),
    )
