"""What this machine has, beside what an experiment needs. It starts no job and keeps no file."""

import fcntl
import importlib.metadata
import importlib.util
import os
import platform
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from paddock.algos.memory import memory_limit_bytes
from paddock.config.compose import site_alone
from paddock.config.settings import ContainerSettings, SiteSettings
from paddock.config.suites import DEFAULT_SUITE, PAPER
from paddock.errors import InputError, PaddockError
from paddock.planning.targets import Choices, plan_target
from paddock.report.findings import Finding, Verdict
from paddock.report.studies import STUDIES
from paddock.runtime import slurm
from paddock.runtime.launchers import require_container
from paddock.runtime.parallel.plan import find_mpiexec
from paddock.runtime.reservations import Reservations
from paddock.runtime.resources import fit_to_partition
from paddock.runtime.site import variables_with_modules
from paddock.store.steps import RESULTS, Step
from paddock.training.placement import choose_gpu

_PINS = Path("workflow/envs/constraints.txt")
# The plugin asks ever more rarely, at last every 180 s.
_LEAST_JOB_AGE_S = 200


class Patient(NamedTuple):
    site: SiteSettings
    steps: list[Step]


def patient(name: str | None, overrides: str, suite: str | None = None) -> Patient:
    if name and suite:
        raise InputError("Name an experiment or a --suite, but not both.")
    if not (name or suite):
        return Patient(site_alone(overrides), [])
    plan = plan_target(name or PAPER, Choices(overrides, suite or DEFAULT_SUITE), STUDIES)
    return Patient(plan.settings.site, plan.all_steps)


def examine(patient: Patient) -> list[Finding]:
    on_slurm = list(_slurm(patient))
    # Then this may be a login node, whose GPUs and memory say nothing.
    is_elsewhere = on_slurm[0].verdict == Verdict.OK
    own = [*_gpus(patient), *_memory(patient)]
    if is_elsewhere:
        own = [
            each._replace(verdict=Verdict.NOTE, remedy=f"Use --profile slurm. Or: {each.remedy}")
            if each.verdict == Verdict.LACKING
            else each
            for each in own
        ]
    site = patient.site
    return [
        *_python(),
        *own,
        *_disk(patient),
        *_modules(site),
        *_containers(site),
        *on_slurm,
        _mpi(site),
    ]


def _python() -> Iterator[Finding]:
    yield Finding("Python", Verdict.OK, f"{platform.python_version()}, at {sys.executable}")
    if not _PINS.exists():
        remedy = "Work at its root, or make one with `paddock init FOLDER`."
        yield Finding("repository", Verdict.NOTE, "This is no experiment repository.", remedy)
        return
    off = []
    for name, pinned in re.findall(r"^([\w.-]+)==(\S+)", _PINS.read_text(), re.MULTILINE):
        for each in importlib.metadata.distributions(name=name):
            if each.version.partition("+")[0] != pinned:
                off.append(f"{name} {each.version}")
    if off:
        found = f"Not at their pins, so results may differ: {', '.join(dict.fromkeys(off))}"
        remedy = "pip install --requirement workflow/envs/requirements.txt"
        yield Finding("packages", Verdict.NOTE, found, remedy)
    else:
        yield Finding("packages", Verdict.OK, "At their pins")


def _gpus(patient: Patient) -> Iterator[Finding]:
    import torch

    names = [torch.cuda.get_device_name(index) for index in range(torch.cuda.device_count())]
    found = ", ".join(names) or "None that torch can use"
    remedy = ""
    if not names and shutil.which("nvidia-smi"):
        remedy = f"To use NVIDIA's, install a build of torch {torch.__version__} for its driver."
    try:
        choose_gpu(patient.site, os.getenv("CUDA_VISIBLE_DEVICES"), len(names), Reservations())
    except PaddockError as error:
        yield Finding("GPUs", Verdict.LACKING, found, f"{error} {remedy}".strip())
    else:
        yield Finding("GPUs", Verdict.OK if names else Verdict.NOTE, found, remedy)


def _memory(patient: Patient) -> Iterator[Finding]:
    cores, has_mb = len(os.sched_getaffinity(0)), memory_limit_bytes() / 2**20
    needs_mb = max((step.needs.memory_on_mb(cores) for step in patient.steps), default=0)
    remedy = "Run fewer simulators, lower the batch or buffer, or raise site.nodes."
    yield _room("memory", f"with {cores} cores", has_mb, needs_mb, remedy)


def _disk(patient: Patient) -> Iterator[Finding]:
    """The scratch folder is left out, since it may be on the nodes alone."""
    site = patient.site
    needs_mb = sum(step.needs.disk_mb for step in patient.steps)
    if site.data_path:
        episodes_mb = sum(step.needs.disk_mb for step in patient.steps if step.products)
        needs_mb -= episodes_mb
        yield _folder(site.data_path, "site.data_path", episodes_mb)
    yield _folder(site.results_folder or RESULTS, "site.results_folder", needs_mb)
    if site.datasets_folder:
        yield _folder(site.datasets_folder, "site.datasets_folder", 0)


def _folder(given: Path, key: str, needs_mb: float) -> Finding:
    folder = given.resolve()
    place = next(each for each in (folder, *folder.parents) if each.exists())
    try:
        with tempfile.TemporaryFile(dir=place) as trial:
            fcntl.flock(trial, fcntl.LOCK_EX)
    except OSError as error:
        found = f"Cannot write and lock a file in {place}: {error.strerror}"
        remedy = f"Set {key} to a disk that allows both. Lustre needs its flock option."
        return Finding("disk", Verdict.LACKING, found, remedy)
    free_mb = shutil.disk_usage(place).free / 2**20
    remedy = f"Make room, perhaps with `paddock clean`, or set {key}."
    return _room("disk", f"free for {folder}", free_mb, needs_mb, remedy)


def _room(subject: str, detail: str, has_mb: float, needs_mb: float, remedy: str) -> Finding:
    found = f"{has_mb / 1024:,.1f} GiB {detail}"
    found += f"; it needs about {needs_mb / 1024:,.1f}" * bool(needs_mb)
    if needs_mb > has_mb:
        return Finding(subject, Verdict.LACKING, found, remedy)
    return Finding(subject, Verdict.OK, found)


def _modules(site: SiteSettings) -> Iterator[Finding]:
    if site.modules:
        try:
            os.environ["PATH"] = variables_with_modules(site.modules)["PATH"]  # For Apptainer.
        except PaddockError as error:
            yield Finding("modules", Verdict.LACKING, str(error), "See `module avail`.")
        else:
            yield Finding("modules", Verdict.OK, ", ".join(site.modules))


def _containers(site: SiteSettings) -> Iterator[Finding]:
    wanted: dict[str, ContainerSettings] = {role: each for role, each in site.containers if each}
    for role, container in wanted.items():
        found = f"{container.image} in {container.engine}, for the {role}"
        try:
            require_container(container)
        except PaddockError as error:
            yield Finding("containers", Verdict.LACKING, found, str(error))
        else:
            yield Finding("containers", Verdict.OK, found)
    if not wanted:
        programs = list(filter(shutil.which, ("docker", "podman", "apptainer", "singularity")))
        found = f"Not used. On the PATH: {', '.join(programs) or 'no engine'}"
        yield Finding("containers", Verdict.OK if programs else Verdict.NOTE, found)


def _slurm(patient: Patient) -> Iterator[Finding]:
    """The first finding says whether there is a cluster."""
    site = patient.site
    is_needed = bool(site.slurm.model_dump(exclude_defaults=True)) or (
        site.nodes > 1 and not site.rendezvous
    )
    try:
        configuration = slurm.ask("scontrol", "show", "config")
    except slurm.SlurmError as error:
        if is_needed:
            remedy = "Work on the login node, or unset site.slurm and set site.rendezvous."
            yield Finding("SLURM", Verdict.LACKING, " ".join(str(error).split()), remedy)
        else:
            yield Finding("SLURM", Verdict.NOTE, "None answers here. Only --profile slurm needs it")
        return
    facts = dict(re.findall(r"^(\w+) *= (\S+)", configuration, re.MULTILINE))
    yield Finding("SLURM", Verdict.OK, f"{facts['SLURM_VERSION']}, cluster {facts['ClusterName']}")
    if 0 < int(facts["MinJobAge"]) < _LEAST_JOB_AGE_S:
        found = f"squeue forgets a job after {facts['MinJobAge']} s, so its end can be missed"
        remedy = "Set slurm-status-command to sacct in profiles/slurm/config.yaml."
        yield Finding("SLURM", Verdict.NOTE, found, remedy)
    if " " in sys.executable:
        found = "Snakemake's plugin cannot run a Python with a space in its path"
        yield Finding("SLURM", Verdict.NOTE, found, "Make the virtual environment elsewhere.")
    yield from dict.fromkeys(map(_request, patient.steps))  # Thousands may ask the same.


def _request(step: Step) -> Finding:
    try:
        asked = fit_to_partition(step).slurm or {}
    except PaddockError as error:
        return Finding("SLURM", Verdict.LACKING, f"{step.kind} cannot be submitted", str(error))
    found = (
        f"{step.kind} asks {asked['slurm_partition']} for {asked.get('nodes', 1)} x "
        f"({asked['threads']} cores, {asked['mem_mb']} MB, {asked.get('gres', 'no GPU')}), "
        f"{asked['runtime']} min"
    )
    most_mb = slurm.find_partition(asked["slurm_partition"]).memory_mb
    if asked["mem_mb"] > most_mb:
        remedy = f"Its nodes have {most_mb} MB. Choose another partition, or raise site.nodes."
        return Finding("SLURM", Verdict.LACKING, found, remedy)
    return Finding("SLURM", Verdict.OK, found)


def _mpi(site: SiteSettings) -> Finding:
    """Planning has refused an experiment that needs mpi4py and lacks it."""
    launcher, has_binding = find_mpiexec(), importlib.util.find_spec("mpi4py")
    if launcher and has_binding:
        return Finding("MPI", Verdict.OK, f"mpi4py and {launcher}")
    remedy = "pip install" + " mpi4py" * (not has_binding) + " mpich" * (not launcher)
    if site.mpi.ranks and site.nodes == 1:
        return Finding("MPI", Verdict.LACKING, "Absent, but site.mpi.ranks is set", remedy)
    return Finding("MPI", Verdict.NOTE, "Absent. Only site.mpi and site.nodes may need it", remedy)
