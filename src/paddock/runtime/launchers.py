"""How a process starts: on the machine itself, in Docker, or in Apptainer.

Each way is a command that lives exactly as long as the process, so supervising is the same for all.
"""

import csv
import io
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import paddock
from paddock.config.settings import ContainerSettings
from paddock.errors import InputError
from paddock.runtime.spec import ProcessSpec
from paddock.store import recorder
from paddock.store.provenance import instruction_set_variables
from paddock.store.recording import STARTUP

# The image gives the dependencies, and this machine paddock itself. So both ends of every socket
# run the same code, and an edit needs no new image.
_SOURCE_INSIDE = "/opt/paddock-source"
_STARTUP_INSIDE = f"{_SOURCE_INSIDE}/paddock/{STARTUP.relative_to(recorder.PACKAGE)}"
_INHERITED = ("PADDOCK_", "WANDB_")


class Command(NamedTuple):
    argv: Sequence[str]
    environment: Mapping[str, str]
    """On top of the supervisor's."""


class Mount(NamedTuple):
    source: str
    target: str
    read_only: bool = False


class Recipe(NamedTuple):
    """For `paddock.runtime.in_docker`."""

    name: str
    log_file: str
    image: str
    argv: Sequence[str]
    folder: str | None
    variables: Sequence[str]
    """Their names. The values may be secret, so they travel in the environment."""
    mounts: Sequence[Mount]
    gpus: Sequence[str]
    ports: Sequence[int]
    network: str
    user: str | None
    memory_cap_mb: float | None
    refuses_root: bool = False


def command_for(
    spec: ProcessSpec,
    given: Mapping[str, str],
    log_file: Path,
    folders: Sequence[Path],
    scratch: Path,
) -> Command:
    """`given` are the supervisor's variables for it. It works in `folders`, and in `scratch`."""
    variables = {**spec.environment, **given, "PYTHONUNBUFFERED": "1"}
    if (container := spec.container) is None:
        elsewhere = [] if spec.folder in (None, Path()) else ["env", f"--chdir={spec.folder}"]
        return Command([*elsewhere, *spec.argv], variables | _visible_gpus(spec))
    inherited = {key: value for key, value in os.environ.items() if key.startswith(_INHERITED)}
    inherited |= instruction_set_variables()
    variables = {**inherited, "PYTHONPATH": f"{_STARTUP_INSIDE}:{_SOURCE_INSIDE}", **variables}
    argv = [container.python if word == sys.executable else word for word in spec.argv]
    mounts = _mounts(container, [*folders, *spec.needs_paths])
    if container.engine == "apptainer":
        (home := scratch / f"{spec.name}.home").mkdir(exist_ok=True)
        return _in_apptainer(spec, container, argv, variables, mounts, home)
    gpus = spec.gpus
    if gpus and "SLURM_JOB_ID" in os.environ:
        gpus = _uuids_of(gpus)
    if gpus == "all":  # Docker numbers a selection from zero, and all as this machine does.
        variables |= _visible_gpus(spec)
    recipe = Recipe(
        name=spec.name,
        log_file=str(log_file.resolve()),
        image=container.image,
        argv=argv,
        folder=str(spec.folder.absolute()) if spec.folder else None,
        variables=list(variables),
        mounts=mounts,
        gpus=gpus,
        ports=list(spec.ports),
        network=container.network or ("bridge" if spec.ports else "none"),
        user=container.user,
        memory_cap_mb=spec.memory_cap_mb,
        refuses_root=spec.refuses_root,
    )
    proxy = [sys.executable, "-m", "paddock.runtime.in_docker", json.dumps(recipe)]
    inside = {f"INSIDE_{key}": value for key, value in variables.items()}
    return Command(proxy, {**given, **inside})


def _uuids_of(gpus: Sequence[str]) -> list[str]:
    """SLURM may number a job's GPUs from 0. Docker is outside the job, where 0 is another's."""
    if gpus == "all":
        gpus = list(filter(None, os.getenv("CUDA_VISIBLE_DEVICES", "").split(",")))
    if not any(map(str.isdigit, gpus)):
        return list(gpus)
    query = ["nvidia-smi", "--query-gpu=index,uuid", "--format=csv,noheader"]
    try:
        lines = subprocess.run(query, capture_output=True, text=True, check=True).stdout
        known = dict(line.split(", ") for line in lines.splitlines())
        return [known[each] if each.isdigit() else each for each in gpus]
    except (OSError, subprocess.CalledProcessError, KeyError) as error:
        raise InputError(
            f"nvidia-smi cannot say which of the machine's GPUs are this job's {', '.join(gpus)} "
            f"({error!r}). Make it work inside the job, or use Apptainer in site.containers."
        ) from None


def _visible_gpus(spec: ProcessSpec) -> dict[str, str]:
    if spec.gpus != "all":
        return {"CUDA_VISIBLE_DEVICES": ",".join(spec.gpus)} if spec.gpus else {}
    return {key: os.environ[key] for key in ["CUDA_VISIBLE_DEVICES"] if key in os.environ}


def _mounts(container: ContainerSettings, folders: Iterable[Path]) -> list[Mount]:
    """Folders keep their paths, so that every argument means the same inside."""
    own = sorted({Path.cwd(), *(folder.absolute() for folder in folders)})
    outermost = [each for each in own if not any(other in each.parents for other in own)]
    return [
        *(Mount(str(folder), str(folder)) for folder in outermost),
        # Writable, for the cache of compiled kernels.
        Mount(str(Path(paddock.__file__).parent), f"{_SOURCE_INSIDE}/paddock"),
        *map(_parse_mount, container.mounts),
    ]


def _parse_mount(text: str) -> Mount:
    given, _, target = text.removesuffix(":ro").partition(":")
    if not (source := Path(given).expanduser().absolute()).exists():
        raise InputError(f"Setting 'site.containers': there is no {source} to mount.")
    return Mount(str(source), target or str(source), text.endswith(":ro"))


def require_container(container: ContainerSettings) -> None:
    """Its engine, image and mounts must be there."""
    from paddock.runtime.in_docker import connect

    (connect if container.engine == "docker" else _find_apptainer)(container.image)
    for mount in container.mounts:
        _parse_mount(mount)


def _find_apptainer(image: str) -> tuple[str, Path]:
    """The program and the image."""
    if not (program := shutil.which("apptainer") or shutil.which("singularity")):
        raise InputError(
            "Setting 'site.containers': neither apptainer nor singularity is on the PATH. Install "
            "one, or name its module in site.modules."
        )
    # It would take a URL too, but jobs may have no network.
    if not (path := Path(image).expanduser().absolute()).exists():
        raise InputError(
            f"Setting 'site.containers': there is no image {image}. Make the file first, with "
            f"`{Path(program).name} pull` or `build`."
        )
    return program, path


def _in_apptainer(
    spec: ProcessSpec,
    container: ContainerSettings,
    argv: Sequence[str],
    variables: dict[str, str],
    mounts: Sequence[Mount],
    home: Path,
) -> Command:
    """It shares this machine's user and network, and its processes are ordinary descendants."""
    program, image = _find_apptainer(container.image)
    # Without --no-eval a shell would expand the variables. Packages in the user's home would hide
    # the image's, but CARLA's client must be able to write in one.
    folder = (spec.folder or Path()).absolute()
    options = ["--cleanenv", "--no-eval", "--home", str(home), "--pwd", str(folder)]
    for mount in mounts:  # Unlike --bind, this takes paths with commas and colons.
        fields = ["type=bind", f"source={mount.source}", f"destination={mount.target}"]
        csv.writer(row := io.StringIO(), lineterminator="").writerow(
            fields + ["ro"] * mount.read_only
        )
        options += ["--mount", row.getvalue()]
    options += ["--nv"] * bool(spec.gpus and "--nv" not in container.flags) + [*container.flags]
    prefix = f"{Path(program).name.upper()}ENV_"
    inside = {prefix + key: value for key, value in (variables | _visible_gpus(spec)).items()}
    return Command([program, "exec", *options, str(image), *argv], inside)
