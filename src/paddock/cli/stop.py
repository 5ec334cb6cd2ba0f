"""`paddock stop`: checkpoint and end a run."""

import contextlib
import socket
import time
from pathlib import Path

import psutil

from paddock.cli.options import Name
from paddock.config.settings import SiteSettings
from paddock.errors import PaddockError
from paddock.runtime import slurm
from paddock.runtime.endings import ask_to_end, wait_for_ends
from paddock.store.builds import find_experiment, latest_build, with_members
from paddock.store.locks import LOCK_FILE, Holder, holder
from paddock.store.steps import Step

_SNAKEMAKE_EXIT_S, _SLURM_EXIT_S = 10.0, 120.0


def stop(name: Name) -> None:
    """Checkpoint and end a run, with its SLURM jobs. Repeating its command resumes it."""
    folder = find_experiment(name)
    runner = holder(folder)
    is_here = runner is not None and runner.host == socket.gethostname()
    if runner and is_here:  # First, or it could submit the next job.
        _stop_snakemake(runner, folder)
    was_on_slurm = _cancel_jobs(with_members(folder))
    # On another login node, Snakemake ends when it sees that its jobs were cancelled.
    if runner and not (is_here or was_on_slurm):
        raise PaddockError(f"{name} is run by {runner}. Stop it on that machine.")
    if runner or was_on_slurm:
        print(f"{name} has stopped. Repeat its command to resume.")
    else:
        print(f"{name} is not running.")


def _stop_snakemake(runner: Holder, folder: Path) -> None:
    run = latest_build(folder)
    grace_s = (run.site if run else SiteSettings()).stop_timeout_s
    try:
        with contextlib.suppress(psutil.NoSuchProcess):
            _end(psutil.Process(runner.pid), folder, grace_s)
    except psutil.AccessDenied:
        raise PaddockError(f"{folder.name} is run by another user, as {runner}.") from None
    if holder(folder) == runner:
        raise PaddockError(f"{folder.name} is run by {runner}, which cannot be reached from here.")


def _cancel_jobs(folders: list[Path]) -> bool:
    """Returns whether there were any. SLURM gives them the time to save."""

    builds = list(filter(None, map(latest_build, folders)))

    def is_source(owner: Path) -> bool:
        """Whether it is built only for its model, and by no command of its own."""
        return any(each.takes_model_from(owner.name) for each in builds) and not holder(owner)

    def jobs() -> list[slurm.Job]:
        """One at a shared step belongs to the experiment that has submitted it."""
        found = slurm.jobs()
        wanted = {job for folder in folders for job in slurm.jobs_of(folder, found)}
        owners = {job: Step.load(job.step).experiment_folder for job in found if job in wanted}
        return [job for job, owner in owners.items() if owner in folders or is_source(owner)]

    if not (numbers := [job.id for job in jobs()]):
        return False
    slurm.ask("scancel", *numbers)
    print(f"Cancelled on SLURM: {', '.join(numbers)}")
    deadline_s = time.monotonic() + _SLURM_EXIT_S
    while left := jobs():
        if time.monotonic() > deadline_s:
            raise PaddockError(f"SLURM job {left[0].id} is still {left[0].state}. See `squeue`.")
        time.sleep(1)
    return True


def _end(snakemake: psutil.Process, folder: Path, grace_s: float) -> None:
    # Seen from another container, the same pid is someone else.
    if str((folder / LOCK_FILE).resolve()) not in [file.path for file in snakemake.open_files()]:
        return
    family = [snakemake, *snakemake.children(recursive=True)]
    ask_to_end(snakemake)
    if not wait_for_ends(family, grace_s + _SNAKEMAKE_EXIT_S):
        snakemake.kill()  # Its jobs die with it, and their reapers end the rest.
        wait_for_ends(family, grace_s + 1)
