"""The supervised job. MuJoCo and torch are imported only by its process."""

import dataclasses

from paddock.experiment.steps import Step
from paddock.supervisor.steps import finish, supervisor_for, worker_for


def live(step: Step) -> None:
    worker = worker_for(step, "lifetimes", "paddock.morphology.lifetimes:live")
    with supervisor_for(step) as supervisor:
        container = step.site.containers.learner
        finish(step, supervisor, dataclasses.replace(worker, container=container))
