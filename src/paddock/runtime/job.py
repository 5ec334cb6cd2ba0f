"""What every rule's job does around its script: log, lock, record, report, and end on time."""

import argparse
import contextlib
import dataclasses
import logging
import math
import os
import sys
from pathlib import Path

from paddock.config.factories import resolve_main
from paddock.errors import PaddockError, explain
from paddock.files import remove_partial_files
from paddock.runtime.endings import Stopped, die_with, stop_on_signals
from paddock.runtime.supervised import evaluate_under_supervision
from paddock.runtime.time_limit import requeued_in_time
from paddock.store import dependencies, named_files, recording
from paddock.store.cost import metered
from paddock.store.locks import holder, lock
from paddock.store.steps import Step

log = logging.getLogger("paddock")
PARENT_VARIABLE = "PADDOCK_PARENT"
"""The pid of the Snakemake with which a job must end."""


def main() -> None:
    """The work is imported only once this process is sure to end with Snakemake."""
    given = _arguments()
    if parent := os.environ.pop(PARENT_VARIABLE, None):
        die_with(int(parent))
    stop_on_signals()
    log_to(logging.StreamHandler(), logging.FileHandler(given.log, delay=True))
    folder = given.log.parent
    try:
        if given.call:
            resolve_main(given.work)(*given.call)
        else:
            cores = min(given.cores, len(os.sched_getaffinity(0)))
            run_step(folder, cores, given.work, given.supervised_as)
    except Stopped:
        log.info("%s was stopped.", folder)
        raise
    except (PaddockError, OSError) as error:
        log.error("Error: %s", explain(error))
        sys.exit(1)
    except Exception:
        log.exception("%s failed unexpectedly.", folder)
        sys.exit(1)


def run_step(folder: Path, cores: int, work: str, supervised_as: str | None = None) -> None:
    """A second job on the same step waits for the first, and takes its result."""
    if other := holder(folder):
        log.info("Waiting for %s, which is at work in %s.", other, folder)
    with lock(folder, math.inf):
        step = dataclasses.replace(Step.load(folder), cores=cores)
        step.error_file.unlink(missing_ok=True)
        try:
            step.begin()
            if not step.is_finished():
                _work_on(step, work, supervised_as)
            remove_partial_files(folder)
            step.link_outputs()
        except Exception as error:
            with contextlib.suppress(OSError):
                step.error_file.write_text(explain(error))
            raise


def _work_on(step: Step, work: str, supervised_as: str | None) -> None:
    step.result_file.unlink(missing_ok=True)
    if changed := named_files.changed_since_planning(step):
        raise PaddockError(
            f"{dependencies.in_words(list(changed))} changed after {step.title} was planned. "
            "Repeat the command."
        )
    dependencies.note_work(step, work)
    dependencies.note_files(step, named_files.named_by(step))
    recording.start_recording(step)
    try:
        with metered(step), requeued_in_time(step):
            if supervised_as:
                evaluate_under_supervision(step, supervised_as, work)
            elif result := resolve_main(work)(step):
                step.finish(result)
    finally:
        recording.stop_watching_files()
        named_files.note_changes_since_planning(step)
    if not step.result_file.exists():
        raise PaddockError(f"{work} ended without a result. Return a paddock.Result from it.")
    dependencies.merge_record(step.folder)


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="Run the job of one of paddock's rules.")
    parser.add_argument("work", help="a script with a `main`, or a module:function")
    parser.add_argument("--log", type=Path, required=True, help="in the step's folder")
    parser.add_argument("--cores", type=int, default=1)
    parser.add_argument(
        "--supervised-as", help="the name of a process to do it in, which is healed"
    )
    parser.add_argument("--call", nargs="+", help="its arguments, if it does not work on a step")
    return parser.parse_args()


def log_to(*handlers: logging.Handler) -> None:
    logging.raiseExceptions = False  # A full disk is reported once, not for every line.
    log.setLevel(logging.INFO)
    for handler in handlers:
        log.addHandler(handler)


if __name__ == "__main__":
    main()
