"""The supervised job. MuJoCo and torch are imported only by its process."""

import dataclasses

from paddock.runtime.supervised import run_alone, worker_for
from paddock.store.steps import Step


def live(step: Step) -> None:
    worker = worker_for(step, "lifetimes", "paddock.studies.morphology.lifetimes:live")
    run_alone(step, dataclasses.replace(worker, container=step.site.containers.learner))
