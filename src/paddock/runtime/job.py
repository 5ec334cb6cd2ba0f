"""What every rule's entry point does around its work: log, lock, report, and end on time."""

import argparse
import contextlib
import logging
import math
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from paddock.config.factories import resolve_main
from paddock.errors import PaddockError, explain
from paddock.files import remove_partial_files
from paddock.runtime.endings import Stopped, die_with, stop_on_signals
from paddock.runtime.time_limit import requeued_in_time
from paddock.store.cost import metered
from paddock.store.locks import lock
from paddock.store.steps import Step

log = logging.getLogger("paddock")


def run_job() -> None:
    """Do the work that the command line names, on the step that it names.

    The work is imported only once this process is sure to end with Snakemake, as that can take
    long. A second job on a shared step waits for the first and takes its result. On any other
    step it is refused.
    """
    given = _arguments()
    patience = [math.inf] if given.shared else []
    with as_job() as step, lock(step.folder, *patience):
        step.error_file.unlink(missing_ok=True)
        try:
            step.begin()
            if not step.is_finished():
                with metered(step), requeued_in_time(step):
                    if result := resolve_main(given.work[0])(step, *given.work[1:]):
                        step.finish(result)
            remove_partial_files(step.folder)
            step.update_marker()
        except Exception as error:
            with contextlib.suppress(OSError):
                step.error_file.write_text(explain(error))
            raise


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="Run a step of an experiment.")
    parser.add_argument("folder", type=Path, help="the step's folder, holding step.json")
    parser.add_argument("--log", type=Path, required=True)
    parser.add_argument("--cores", type=int, default=1)
    parser.add_argument("--parent", type=int, help="the pid with which this job must end")
    parser.add_argument("--work", nargs="+", help="a module:function, and its further arguments")
    parser.add_argument("--shared", action="store_true", help="other experiments use the step too")
    return parser.parse_args()


@contextlib.contextmanager
def as_job() -> Iterator[Step]:
    """Gives the step named on the command line, and exits with a message if the block fails."""
    arguments = _arguments()
    if arguments.parent:
        die_with(arguments.parent)
    stop_on_signals()
    log_to(logging.StreamHandler(), logging.FileHandler(arguments.log, delay=True))
    try:
        step = Step.load(arguments.folder)
        step.context["cores"] = min(arguments.cores, len(os.sched_getaffinity(0)))
        yield step
    except Stopped:
        log.info("%s was stopped. Repeat the command to resume.", arguments.folder)
        raise
    except (PaddockError, OSError) as error:
        log.error("Error: %s", explain(error))
        sys.exit(1)
    except Exception:
        log.exception("%s failed unexpectedly.", arguments.folder)
        sys.exit(1)


def log_to(*handlers: logging.Handler) -> None:
    logging.raiseExceptions = False  # A full disk is reported once, not for every line.
    log.setLevel(logging.INFO)
    for handler in handlers:
        log.addHandler(handler)
