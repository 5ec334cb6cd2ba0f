"""Wait for a step that a SLURM job of an earlier command is to finish."""

import logging
import time

from paddock.errors import PaddockError
from paddock.runtime import slurm
from paddock.runtime.progress import ProgressDisplay
from paddock.store.steps import Step

log = logging.getLogger(__name__)
_LONGEST_PAUSE_S, _NETWORK_DISK_LAG_S = 30.0, 60.0


def await_job(step: Step) -> None:
    display, pause_s, told = ProgressDisplay(step), 1.0, None
    while True:
        try:
            jobs = [job for job in slurm.jobs() if job.step == step.folder]
        except slurm.SlurmError as error:  # A job outlives a restart of the controller.
            log.warning("Warning: %s", error)
        else:
            if not jobs:
                break
            if (job := jobs[0]) != told:
                log.info("Waiting for SLURM job %s at %s: %s", job.id, step.folder, job.state)
                told = job
        display.show_if_due()
        time.sleep(pause_s := min(1.1 * pause_s, _LONGEST_PAUSE_S))
    deadline_s = time.monotonic() + _NETWORK_DISK_LAG_S
    while not step.is_finished():
        if step.error() or time.monotonic() > deadline_s:
            cause = step.error() or slurm.last_words(step, since=0) or "It was cancelled."
            raise PaddockError(f"The job for {step.folder} ended without a result. {cause}")
        time.sleep(1)
    step.link_outputs()
