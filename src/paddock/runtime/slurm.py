"""What paddock asks of SLURM. Submitting jobs and following them is left to Snakemake's plugin."""

import contextlib
import math
import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from paddock.errors import InputError, PaddockError, suggestion
from paddock.store.builds import LINKS, latest_build
from paddock.store.steps import STORE, Step

_USED = STORE / "used_slurm"
# The plugin drops every SLURM_ variable inside a job, this one too.
_KEPT_CONF = "PADDOCK_SLURM_CONF"
_LOGS = Path(".snakemake/slurm_logs")
_ANSWER_S, _LAST_LINES = 120, 15


class SlurmError(PaddockError):
    """One of SLURM's commands is missing, or has failed."""


class Job(NamedTuple):
    id: str
    state: str
    """Such as "running on n1", or "pending (Resources)"."""
    step: Path


class Partition(NamedTuple):
    name: str
    time_limit_s: float
    cores: int
    """Of its smallest node, so that a job of that size fits on any."""
    memory_mb: int
    """Of its largest."""
    nodes: int
    has_gpus: bool


def keep_configuration_for_jobs() -> None:
    if path := os.getenv("SLURM_CONF"):
        os.environ[_KEPT_CONF] = path


def client_variables() -> dict[str, str]:
    return {"SLURM_CONF": path} if (path := os.getenv(_KEPT_CONF)) else {}


def ask(*command: str) -> str:
    try:
        environment = {**os.environ, **client_variables()}
        done = subprocess.run(
            command, capture_output=True, text=True, env=environment, timeout=_ANSWER_S
        )
    except FileNotFoundError:
        raise SlurmError(f"There is no {command[0]} here. Work on SLURM's login node.") from None
    except subprocess.TimeoutExpired:
        raise SlurmError(f"SLURM's {command[0]} gave no answer in {_ANSWER_S} s.") from None
    if done.returncode:
        raise SlurmError(f"SLURM's {command[0]} failed: {done.stderr.strip()}")
    return done.stdout.strip()


def duration_s(text: str) -> float:
    """Of [[DAYS-]HOURS:]MINUTES:SECONDS. SLURM's words for "no limit" give infinity."""
    if not re.fullmatch(r"[\d:-]+", text):
        return math.inf
    parts = reversed(re.split("[:-]", text))
    return sum(int(part) * unit for part, unit in zip(parts, (1, 60, 3600, 86400), strict=False))


def _usable_cpus() -> dict[str, int]:
    """By node, without those that CoreSpecCount or CpuSpecList reserve for the system."""
    usable = {}
    for line in ask("scontrol", "--all", "--oneliner", "show", "nodes").splitlines():
        node = dict(re.findall(r"(\w+)=(\S+)", line))
        reserved = int(node.get("CoreSpecCount", 0)) * int(node["ThreadsPerCore"])
        usable[node["NodeName"]] = int(node.get("CPUEfctv") or int(node["CPUTot"]) - reserved)
    return usable


def find_partition(name: str | None) -> Partition:
    """The default one, if `name` is unset. Of a list such as "a,b", what suits them all."""
    lines = ask("sinfo", "--noheader", "--all", "--Node", "--format=%P|%l|%N|%m|%G").splitlines()
    nodes = [line.split("|") for line in lines]
    known = {node[0].rstrip("*") for node in nodes}
    wanted = name.split(",") if name else [node[0][:-1] for node in nodes if node[0][-1] == "*"][:1]
    for each in wanted or [""]:
        if each not in known:
            lack = f"no partition '{each}'" if each else "no default partition"
            raise InputError(f"Setting 'site.slurm': SLURM has {lack}. {suggestion(each, known)}")
    _, limits, names, memory_mb, extras = zip(
        *(node for node in nodes if node[0].rstrip("*") in wanted), strict=True
    )
    return Partition(
        name=",".join(wanted),
        time_limit_s=min(map(duration_s, limits)),
        cores=min(map(_usable_cpus().__getitem__, names)),
        memory_mb=max(map(int, memory_mb)),
        nodes=len(names),
        has_gpus=any("gpu" in each for each in extras),
    )


def note_use() -> None:
    """Only then is SLURM asked about this repository, since asking can be slow or fail."""
    _USED.parent.mkdir(parents=True, exist_ok=True)
    _USED.touch()


def jobs() -> list[Job]:
    """This repository's that are queued or running, whichever Snakemake submitted them."""
    if not (_USED.exists() and shutil.which("squeue")):
        return []
    # The plugin writes the rule and its wildcard, which is the step's name, into the comment.
    comment = r"rule_(\w+)_wildcards_(\4-[0-9a-f]{10}[.\d]*)"
    listing = ask("squeue", "--me", "--all", "--noheader", "--format=%i|%T|%R|%k|%Z")
    found = []
    for number, state, where, _, name, workplace in re.findall(
        rf"^(\d+)\|(\w+)\|([^|\n]*)\|{comment}\|(.*)$", listing, re.MULTILINE
    ):
        if Path(workplace).resolve() == Path.cwd():
            told = f"{state.lower()} {'' if where.startswith('(') else 'on '}{where}"
            found.append(Job(number, told, STORE / name))
    return found


def jobs_of(experiment_folder: Path, among: Sequence[Job]) -> list[Job]:
    """Those at any step that the experiment has had, or that its latest run rests on."""
    build = latest_build(experiment_folder) if among else None
    behind, links = build.all_folders() if build else [], experiment_folder / LINKS
    return [job for job in among if job.step in behind or (links / job.step.name).is_symlink()]


def last_words(step: Step, since: float) -> str | None:
    """How the step's latest job ended, if it failed after that time. Only then is its log kept."""
    logs = (_LOGS / f"rule_{step.kind}" / step.folder.name).glob("*.log")
    if not (recent := [path for path in logs if path.stat().st_mtime >= since]):
        return None
    log, state = max(recent, key=lambda path: int(path.stem)), ""
    with contextlib.suppress(SlurmError):  # SLURM soon forgets a job.
        state = ask("squeue", "--noheader", "--states=all", f"--jobs={log.stem}", "--format=%T")
    lines = log.read_text(errors="replace").splitlines()[-_LAST_LINES:]
    story = f"SLURM job {log.stem} ended as {state or 'failed'}. Its log is {log}"
    return "\n  | ".join([story, *lines])


def own_job() -> str:
    return os.environ["SLURM_JOB_ID"]


def _about_own_job(field: str) -> str:
    return ask("squeue", "--noheader", f"--jobs={own_job()}", f"--format=%{field}")


def time_left_s() -> float:
    return duration_s(_about_own_job("L"))


def allocated_nodes() -> list[str]:
    """The one that runs the job's script comes first."""
    first = _about_own_job("B")
    names = ask("scontrol", "show", "hostnames", _about_own_job("N")).split()
    return sorted(names, key=lambda name: name != first)


def kill_own_steps(name: str) -> None:
    listing = ask("squeue", "--noheader", "--steps", f"--jobs={own_job()}", "--format=%i|%j")
    for number, _, found in (line.partition("|") for line in listing.splitlines()):
        if found == name:
            with contextlib.suppress(SlurmError):  # It may have ended meanwhile.
                ask("scancel", "--signal=KILL", number)


def address_of(node: str) -> str:
    return ask("sinfo", "--noheader", "--all", f"--nodes={node}", "--format=%o").split()[0]


def on_node(node: str, cores: int) -> list[str]:
    """The start of a command that runs once on `node`, with all of the job's GPUs there."""
    # Without --overlap, a replacement would wait for the frozen process that it replaces.
    share = ["--nodes=1", "--ntasks=1", f"--cpus-per-task={cores}", "--overlap"]
    return ["srun", f"--nodelist={node}", *share, "--export=ALL", "--unbuffered"]
