"""The supervised job. MuJoCo and torch are imported only by its process."""

import dataclasses

from paddock.experiment.steps import Step
from paddock.supervisor.steps import run_alone, worker_for


def live(step: Step) -> None:
    worker = worker_for(step, "lifetimes", "paddock.morphology.lifetimes:live")
    run_alone(step, dataclasses.replace(worker, container=step.site.containers.learner))
