"""A SLURM job that outlasts its time limit, by saving and requeueing itself shortly before.

It keeps its own time, since the signal that SLURM offers for this kills the Snakemakes around it.
"""

import contextlib
import logging
import os
import signal
import threading
import time
from collections.abc import Iterator

from paddock.errors import PaddockError
from paddock.runtime import slurm
from paddock.runtime.endings import Stopped
from paddock.runtime.progress import read_progress
from paddock.store.events import append_event
from paddock.store.steps import Step

log = logging.getLogger(__name__)
# An administrator may move the limit, and a suspension does.
_ASK_EVERY_S = 600.0
_ASK_AGAIN_S = 10.0


@contextlib.contextmanager
def requeued_in_time(step: Step) -> Iterator[None]:
    """Stop the block as a signal would. It has no effect on a step that was not submitted."""
    if not step.is_submitted:
        yield
        return
    done_before, is_over, is_due = _done(step), threading.Event(), threading.Event()
    margin_s = step.site.slurm.requeue_margin_s
    threading.Thread(target=_keep_time, args=(margin_s, is_over, is_due), daemon=True).start()
    try:
        yield
    except Stopped:
        if not is_due.is_set():
            raise
        if step.is_finished():
            return
        if _done(step) <= done_before:
            raise PaddockError(
                f"SLURM job {slurm.own_job()} reached its time limit without progress, so it is "
                "not requeued. Raise site.slurm.time_limit_min, or choose another partition."
            ) from None
        log.info("SLURM job %s is near its time limit, and requeues itself.", slurm.own_job())
        details = {"job": slurm.own_job(), "done": _done(step)}
        append_event(step.events_file, step.folder, "requeued", "job", os.getpid(), **details)
        _requeue()
        raise
    finally:
        is_over.set()


def _requeue() -> None:
    for tries_left in reversed(range(5)):
        try:
            slurm.ask("scontrol", "requeue", slurm.own_job())
        except slurm.SlurmError:
            if not tries_left:
                raise
            time.sleep(_ASK_AGAIN_S)
        else:
            return


def _keep_time(margin_s: float, is_over: threading.Event, is_due: threading.Event) -> None:
    pause_s, is_first_answer = 0.0, True
    while not is_over.wait(pause_s):
        try:
            left_s = slurm.time_left_s()
        except slurm.SlurmError as error:  # A busy controller is no reason to end a training.
            log.warning("Warning: %s", error)
            pause_s = _ASK_AGAIN_S
            continue
        if is_first_answer:
            margin_s, is_first_answer = min(margin_s, left_s / 4), False
        if left_s <= margin_s:
            is_due.set()
            os.kill(os.getpid(), signal.SIGTERM)
            return
        pause_s = min(left_s - margin_s + 1, _ASK_EVERY_S)


def _done(step: Step) -> int:
    return progress.done if (progress := read_progress(step.folder)) else 0
