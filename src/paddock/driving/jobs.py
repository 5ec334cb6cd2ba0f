"""The driving study's own supervised job. Numba is imported only by its process."""

from paddock.experiment.steps import Step
from paddock.supervisor.steps import supervisor_for, work_under


def score_baselines(step: Step) -> None:
    with supervisor_for(step) as supervisor:
        work_under(supervisor, step, "baselines", "paddock.driving.baselines:score_baselines")
