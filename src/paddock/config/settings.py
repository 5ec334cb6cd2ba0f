"""The settings that every experiment has, and those of the site where it runs."""

import re
from typing import Annotated, Literal

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
)

from paddock.config.validation import Settings, UserPath


def _host_and_port(text: str) -> str:
    if not ((found := re.fullmatch(r"[\w.-]+:(\d{1,5})", text)) and 0 < int(found[1]) < 2**16):
        raise ValueError(f"'{text}' is not HOST:PORT with a port up to 65535, as alpha:29400 is.")
    return text


Address = Annotated[str, AfterValidator(_host_and_port)]


class WandbSettings(Settings):
    project: str | None = None
    """Set it to log to Weights & Biases as well."""
    entity: str | None = None
    mode: Literal["online", "offline"] = "online"


class SlurmSettings(Settings):
    account: str | None = None
    partition: str | None = None
    """Unset: the cluster's default."""
    gpu_partition: str | None = None
    """For jobs that can use GPUs. Naming one makes `device: auto` ask for them."""
    gpu_type: str | None = Field(default=None, pattern=r"^[\w.]+$")
    gpus_per_node: PositiveInt = 8
    """The most to ask for. Further ranks share them."""
    time_limit_min: PositiveInt | None = None
    """The most to ask for at a time. Unset: the partition's limit."""
    requeue_margin_s: PositiveFloat = 120.0
    """How long before its limit a job saves and requeues itself; at most a quarter of its time."""


class MpiSettings(Settings):
    ranks: int | None = Field(default=None, ge=2, le=65_536)
    """The driver included. Unset: none on one node, and on several one per core and the driver."""
    launcher: Literal["auto", "mpiexec"] = "auto"
    """`auto` is srun in a SLURM job on several nodes, and otherwise mpiexec."""
    flags: tuple[str, ...] = ()
    """For the launcher, after paddock's own."""


class ContainerSettings(Settings):
    image: str = Field(min_length=1)
    """For Docker a name, and for Apptainer a file."""
    engine: Literal["docker", "apptainer"] = "docker"
    """`docker` serves Podman too, and `apptainer` Singularity."""
    python: str = "python3"
    """The image's, with paddock's dependencies."""
    mounts: tuple[Annotated[str, Field(pattern=r"^[^:]+(:/[^:]*)?(:ro)?$")], ...] = ()
    """Each is SOURCE[:TARGET][:ro]. The repository and the results are mounted anyway."""
    user: str | None = None
    """Docker only. Unset: whoever runs paddock."""
    flags: tuple[str, ...] = ()
    """Apptainer only: for `exec`, after paddock's own."""
    network: str | None = None
    """Docker only. Unset: `bridge` for a process that serves ports, and otherwise `none`."""


class Containers(Settings):
    """What is unset runs on the machine itself."""

    simulators: ContainerSettings | None = None
    learner: ContainerSettings | None = None
    evaluator: ContainerSettings | None = None
    carla: ContainerSettings | None = None


class CarlaSite(Settings):
    folder: UserPath | None = None
    """The install. In a container it is mounted; unset, the image's own is run."""
    script: str = "CarlaUE4.sh"
    flags: tuple[str, ...] = ()
    """For every server, after paddock's own."""
    addresses: tuple[Address, ...] = ()
    """Of servers that you run yourself. Then paddock starts none."""
    accept_version: str | None = None
    """What a server reports that was built from the client's source, such as a commit."""
    render: bool = False
    """Give each server a GPU. Without cameras, only a build that refuses -nullrhi needs one."""
    image_timeout_s: PositiveFloat = 2.0
    """How long to wait for a camera's image, before its frame counts as dropped."""
    graphics_adapters: dict[str, NonNegativeInt] = Field(default_factory=dict)
    """Vulkan's number for each of CUDA's, where they differ."""


class SiteSettings(Settings):
    """Facts about this machine. They never change a result."""

    workers: PositiveInt | None = None
    """Simulator processes. Unset: one per core of the job, and at most one per chunk."""
    collectors: int = Field(default=2, ge=1, le=4096)
    """Jobs that share a dataset's episodes."""
    simulators_per_gpu: PositiveInt = 3
    """Of collectors. Any more wait for their turn."""
    data_path: UserPath | None = None
    """Where episodes are stored. Unset: in the store, with a link in `results/NAME/data/`."""
    pack_episodes: bool = False
    """Store each new episode as one file."""
    towns_folder: UserPath | None = None
    """A folder of OpenDRIVE files, or a CARLA install."""
    towns_url: Annotated[str, Field(pattern="^https?://")] | None = None
    """A mirror of the towns that are fetched on demand."""
    carla: CarlaSite = CarlaSite()
    results_folder: UserPath | None = None
    """Where `results/NAME` really is."""
    datasets_folder: UserPath | None = None
    """Where what experiments share, such as `results/routes`, really is."""
    scratch_folder: str | None = None
    """For temporary files. Variables such as `$SLURM_TMPDIR` are read on the job's node."""
    modules: tuple[str, ...] = ()
    """Environment modules for a job's processes."""
    slurm: SlurmSettings = SlurmSettings()
    mpi: MpiSettings = MpiSettings()
    containers: Containers = Containers()
    nodes: int = Field(default=1, ge=1, le=512)
    """Machines that share a training's ranks, or a parallel map's."""
    rendezvous: Address | None = None
    """HOST:PORT of the first of several nodes. SLURM needs none."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """Of the learner. A GPU is another kind of machine, whose results differ in their last bits."""
    gpus: tuple[str, ...] | None = Field(default=None, min_length=1)
    """The ids that ranks and collectors may take. Unset: all that are visible."""
    wandb: WandbSettings = WandbSettings()
    startup_timeout_s: PositiveFloat = 300.0
    """How long a process may take to give its first answer."""
    start_interval_s: NonNegativeFloat = 0.0
    """The least time between two starts. Some simulators hang if many load at once."""
    freeze_timeout_s: float = Field(default=60.0, ge=1)
    """How long one step of a simulator or learner may wait before it counts as frozen."""
    stop_timeout_s: PositiveFloat = 3.0
    """How long a process has, after SIGTERM, to save and exit."""
    simulator_memory_mb: PositiveFloat | None = None
    """A simulator that grows past this is replaced."""
    restarts: NonNegativeInt = 5
    """Of one process, in a row and without progress. 0 stops at the first failure."""
    checkpoint_every_s: NonNegativeFloat = 10.0
    checkpoints_kept: int = Field(default=2, ge=2)
    """At least two, in case the newest is damaged."""

    def workers_for(self, chunks: int, cores: int, ranks: int = 1) -> int:
        """Each rank gets the same number, and at least one."""
        return ranks * max(min(self.workers or cores, chunks) // ranks, 1)


class ExperimentSettings(Settings):
    """What every experiment has. Each study adds its own groups."""

    study: str
    seed: NonNegativeInt = 0
    inputs: tuple[UserPath, ...] = ()
    """Files and folders that its steps read unseen, as native code does. An edit reruns them."""
    site: SiteSettings = SiteSettings()
