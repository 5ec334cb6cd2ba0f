"""Wait for a step that a SLURM job of an earlier command is to finish."""

import logging
import time

from paddock.experiment import slurm
from paddock.experiment.errors import PaddockError
from paddock.experiment.progress import ProgressDisplay
from paddock.experiment.steps import Step

log = logging.getLogger(__name__)
_LONGEST_PAUSE_S = 30.0


def await_job(step: Step) -> None:
    display, pause_s, told = ProgressDisplay(step), 1.0, None
    while True:
        try:
            jobs = [job for job in slurm.jobs_of(step.experiment_folder) if job.step == step.folder]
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
    if not step.is_finished():
        cause = step.error_file.read_text() if step.error_file.exists() else "It was cut short."
        raise PaddockError(f"The job for {step.folder} ended without a result. {cause}")
    step.update_marker()
