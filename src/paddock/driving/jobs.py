"""The driving study's own supervised job. Numba is imported only by its process."""

from paddock.experiment.steps import Step
from paddock.supervisor.steps import evaluate_under_supervision


def score_baselines(step: Step) -> None:
    evaluate_under_supervision(step, "baselines", "paddock.driving.baselines:score_baselines")
