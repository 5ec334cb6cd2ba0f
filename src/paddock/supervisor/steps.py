"""Do a step's work in a supervised process, which is started again if it dies or hangs.

The work must resume from what an earlier process left in the step's folder, and keep a pulse.
"""

import logging
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from paddock.experiment.endings import stop_on_signals
from paddock.experiment.factories import resolve
from paddock.experiment.progress import read_progress
from paddock.experiment.settings import SiteSettings
from paddock.experiment.steps import Step
from paddock.supervisor import pulse
from paddock.supervisor.spec import ProcessSpec, maths_threads
from paddock.supervisor.supervisor import Supervisor

log = logging.getLogger("paddock")
_SHOW_EVERY_S = 10.0


def supervisor_for(step: Step) -> Supervisor:
    site = SiteSettings.parse(step.context["site"])
    return Supervisor(step.folder, step.experiment_folder / "events.jsonl", site)


class Wrapper(NamedTuple):
    """A program that stands in for `python`, and may start several copies of the work."""

    command: Sequence[str]
    environment: Mapping[str, str]


def work_under(
    supervisor: Supervisor,
    step: Step,
    name: str,
    work: str,
    *arguments: str,
    wrapper: Wrapper | None = None,
) -> None:
    """Finish `step` with the result of `work(step, *arguments)`, a `module:function`.

    Of several copies, all but one return None.
    """
    command, environment = wrapper or Wrapper([sys.executable], {})
    argv = [*command, "-m", __name__, work, str(step.folder), *arguments]
    supervisor.add(ProcessSpec(name, argv, {**maths_threads(1), **environment}, has_pulse=True))
    display = _ProgressDisplay(step)
    supervisor.wait_for(name, display.show_if_due)
    display.show()


class _ProgressDisplay:
    """Plain lines, which read the same in a terminal, a log and a scheduler's output."""

    def __init__(self, step: Step) -> None:
        self._step = step
        self._shown, self._shown_s = read_progress(step.folder), 0.0

    def show_if_due(self) -> None:
        if time.monotonic() - self._shown_s > _SHOW_EVERY_S:
            self.show()

    def show(self) -> None:
        if (progress := read_progress(self._step.folder)) != self._shown:
            log.info("%s %s: %s", self._step.experiment_folder.name, self._step.kind, progress)
            self._shown, self._shown_s = progress, time.monotonic()


def _main(work: str, folder: str, *arguments: str) -> None:
    stop_on_signals()
    with pulse.giving_up_if_hopeless():
        step = Step.load(Path(folder))
        step.begin()  # The code on disk may have changed since the job began.
        if result := resolve(work)(step, *arguments):
            step.finish(result)
            pulse.report_leaving()


if __name__ == "__main__":
    _main(*sys.argv[1:])
