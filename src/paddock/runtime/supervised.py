"""Do a step's work in a supervised process, which is started again if it dies or hangs.

The work must resume from what an earlier process left in the step's folder, and keep a heartbeat.
"""

import dataclasses
import sys
from collections.abc import Callable
from pathlib import Path

from paddock.config.factories import resolve, resolve_main
from paddock.errors import InputError
from paddock.runtime import heartbeat
from paddock.runtime.endings import stop_on_signals
from paddock.runtime.gpus import wait_for_gpu_slot
from paddock.runtime.progress import ProgressDisplay
from paddock.runtime.site import enter
from paddock.runtime.spec import ProcessSpec, maths_threads
from paddock.runtime.supervisor import Supervisor
from paddock.store.steps import Result, Step


def supervisor_for(step: Step, node: str = "") -> Supervisor:
    if step.in_foreground:
        raise InputError(
            f"{step.title} starts programs of its own, so it cannot run in one process."
        )
    enter(step)
    return Supervisor(step.folder, step.events_file, step.site, node)


def worker_for(step: Step, name: str, work: str, *arguments: str) -> ProcessSpec:
    """It finishes `step` with the result of `work(step, *arguments)`.

    Of several copies, all but one return None.
    """
    argv = [sys.executable, "-m", __name__, work, str(step.folder), *arguments]
    return ProcessSpec(name, argv, maths_threads(1), finishes=True, has_heartbeat=True)


def add_server(supervisor: Supervisor, server: str, client: ProcessSpec, index: int) -> ProcessSpec:
    """For a process that is only the client of a simulator, such as CARLA.

    `server` is a `module:function` that takes the other arguments. It adds whatever this node's
    `index`-th client needs, and returns the client with that in its variables.
    """
    return resolve(server)(supervisor, client, index)


def finish(step: Step, supervisor: Supervisor, worker: ProcessSpec) -> None:
    supervisor.add(worker)
    display = ProgressDisplay(step)
    supervisor.wait_for(worker.name, on_tick=display.show_if_due)
    display.show()


def work_here(step: Step, worker: ProcessSpec) -> None:
    """Do in this process what one from `worker_for` would."""
    work, _, *arguments = worker.argv[3:]
    if result := resolve(work)(step, *arguments):
        step.finish(result)


def run_alone(step: Step, worker: ProcessSpec, *, wants_gpu: bool = False, index: int = 0) -> None:
    """With the step's server, if it has one, as this node's `index`-th client."""
    if step.in_foreground:
        work_here(step, worker)
        return
    with supervisor_for(step) as supervisor:
        if wants_gpu:
            worker = dataclasses.replace(worker, gpus=wait_for_gpu_slot(supervisor, worker.name))
        if server := step.server:
            worker = add_server(supervisor, server, worker, index)
        finish(step, supervisor, worker)


def evaluate_under_supervision(step: Step, name: str, work: str) -> None:
    """For a step that scores something, in one process."""
    container = step.site.containers.evaluator
    run_alone(step, dataclasses.replace(worker_for(step, name, work), container=container))


def do_work(folder: Path, work: Callable[[Step], Result | None]) -> None:
    """The whole life of a supervised process that does a step's work."""
    stop_on_signals()
    with heartbeat.giving_up_if_hopeless():
        step = Step.load(folder)
        if result := work(step):
            step.finish(result)
        heartbeat.report_leaving()


if __name__ == "__main__":
    _, reference, step_folder, *rest = sys.argv
    do_work(Path(step_folder), lambda step: resolve_main(reference)(step, *rest))
