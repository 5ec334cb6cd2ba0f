"""`paddock stop`: checkpoint and end a run."""

import contextlib
import socket
from pathlib import Path

import psutil

from paddock.cli.options import Name
from paddock.experiment.endings import ask_to_end, wait_for_ends
from paddock.experiment.errors import PaddockError
from paddock.experiment.locks import LOCK_FILE, holder
from paddock.experiment.runs import find_experiment, latest_run
from paddock.experiment.settings import SiteSettings

_SNAKEMAKE_EXIT_S = 10.0


def stop(name: Name) -> None:
    """Checkpoint and end a run. Repeating its command resumes it."""
    folder = find_experiment(name)
    if not (runner := holder(folder)):
        print(f"{name} is not running.")
        return
    if runner.host != socket.gethostname():
        raise PaddockError(f"{name} is run by {runner}. Stop it on that machine.")
    run = latest_run(folder)
    grace_s = SiteSettings.parse(run.context["site"] if run else {}).stop_timeout_s
    try:
        with contextlib.suppress(psutil.NoSuchProcess):
            _end(psutil.Process(runner.pid), folder, grace_s)
    except psutil.AccessDenied:
        raise PaddockError(f"{name} is run by another user, as {runner}.") from None
    if holder(folder) == runner:
        raise PaddockError(f"{name} is run by {runner}, which cannot be reached from here.")
    print(f"{name} has stopped. Repeat its command to resume.")


def _end(snakemake: psutil.Process, folder: Path, grace_s: float) -> None:
    # Seen from another container, the same pid is someone else.
    if str((folder / LOCK_FILE).resolve()) not in [file.path for file in snakemake.open_files()]:
        return
    family = [snakemake, *snakemake.children(recursive=True)]
    ask_to_end(snakemake)
    if not wait_for_ends(family, grace_s + _SNAKEMAKE_EXIT_S):
        snakemake.kill()  # Its jobs die with it, and their reapers end the rest.
        wait_for_ends(family, grace_s + 1)
