"""The training job: simulators and a learner under one supervisor. Imports no torch."""

import logging
import sys
import time
from collections.abc import Sequence

from paddock.experiment.files import read_json
from paddock.experiment.progress import Progress, read_progress
from paddock.experiment.settings import SiteSettings
from paddock.experiment.steps import Result, Step
from paddock.learners.history import HISTORY_FILE, read_history, recent_return
from paddock.pool.fleet import start_workers
from paddock.pool.settings import ChunkSpec
from paddock.supervisor.spec import ProcessSpec, maths_threads
from paddock.supervisor.supervisor import Supervisor

log = logging.getLogger(__name__)
_SHOW_EVERY_S = 10.0


def train(step: Step, chunks: Sequence[ChunkSpec]) -> Result:
    """Train on `chunks`, as the step's `seed` and `algo` settings say."""
    site = SiteSettings.parse(step.context["site"])
    display = _ProgressDisplay(step)
    with Supervisor(step.folder / "logs", step.experiment_folder / "events.jsonl") as supervisor:
        addresses = start_workers(supervisor, chunks, site, step.context["cores"])
        supervisor.wait_until_ready()
        log.info("%s: %d simulator processes are ready", display.name, len(addresses))
        learner = [sys.executable, "-m", "paddock.learners.training"]
        supervisor.start(
            ProcessSpec(
                name="learner",
                argv=[*learner, str(step.folder), *map(str, addresses)],
                environment=maths_threads(1),
            )
        )
        supervisor.wait_for("learner", display.show_if_due)
    display.show()

    summary = read_json(step.folder / "summary.json")
    metrics = {"training_samples": summary["samples"]}
    if (training_return := recent_return(read_history(step.folder))) is not None:
        metrics["training_return"] = round(training_return, 3)
    return Result(summary["weights"], metrics, ["model_final.pth", "model_best.pth", HISTORY_FILE])


class _ProgressDisplay:
    """Plain lines, which read the same in a terminal, a log and a scheduler's output."""

    def __init__(self, step: Step) -> None:
        self.name, self._folder = step.experiment_folder.name, step.folder
        self._shown: Progress | None = read_progress(step.folder)
        self._shown_s = 0.0

    def show_if_due(self) -> None:
        if time.monotonic() - self._shown_s > _SHOW_EVERY_S:
            self.show()

    def show(self) -> None:
        if (progress := read_progress(self._folder)) != self._shown:
            log.info("%s: %s", self.name, progress)
            self._shown, self._shown_s = progress, time.monotonic()
