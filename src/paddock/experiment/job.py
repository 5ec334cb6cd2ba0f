"""What every rule's entry point does around its work: log, lock, report, and end on time."""

import argparse
import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from types import FrameType

from filelock import FileLock, Timeout

from paddock.experiment.errors import PaddockError
from paddock.experiment.steps import Result, Step

log = logging.getLogger("paddock")


def run_job(work: Callable[[Step], Result | None], *, shared: bool = False) -> None:
    """Run `work` on the step named on the command line, and store its result.

    A second job on a `shared` step waits for the first and takes its result. On any other
    step it is refused.
    """
    parser = argparse.ArgumentParser(description=work.__doc__)
    parser.add_argument("folder", type=Path, help="the step's folder, holding step.json")
    parser.add_argument("--log", type=Path, required=True)
    parser.add_argument("--cores", type=int, default=1)
    arguments = parser.parse_args()

    log.setLevel(logging.INFO)
    log.addHandler(logging.StreamHandler())
    log.addHandler(logging.FileHandler(arguments.log))
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, _exit_on_signal)
    threading.Thread(target=_end_with_parent, args=(os.getppid(),), daemon=True).start()

    try:
        step = Step.load(arguments.folder)
        step.context["cores"] = min(arguments.cores, len(os.sched_getaffinity(0)))
        with FileLock(step.folder / ".lock", timeout=-1 if shared else 0):
            if not step.is_finished() and (result := work(step)):
                step.finish(result)
    except Timeout:
        log.error("Error: another run is working in %s. Wait for it to end.", arguments.folder)
        sys.exit(1)
    except (PaddockError, OSError) as error:
        log.error("Error: %s", error)
        sys.exit(1)
    except Exception:
        log.exception("%s failed unexpectedly.", arguments.folder)
        sys.exit(1)


def _exit_on_signal(number: int, _frame: FrameType | None) -> None:
    # Unwinding the stack lets the supervisor stop its processes in order.
    sys.exit(128 + number)


def _end_with_parent(parent_pid: int) -> None:
    """A job outlives `kill -9` of Snakemake unless it watches for that itself."""
    while os.getppid() == parent_pid:
        time.sleep(0.2)
    os.kill(os.getpid(), signal.SIGTERM)
