"""The supervised jobs. Numba and torch are imported only by their processes."""

import dataclasses
from pathlib import Path

from paddock.experiment.files import hash_file
from paddock.experiment.settings import ContainerSettings
from paddock.experiment.sources import given_checkpoint
from paddock.experiment.steps import Result, Step
from paddock.imitation.writer import collecting_into
from paddock.learners.job import placed_as_learner
from paddock.supervisor.steps import run_alone, worker_for


def collect(step: Step) -> Result | None:
    with collecting_into(Path(step.context["data"]), _recipe(step)):
        if all(path.exists() for path in step.products):
            return Result(digest="")
        work, index = "paddock.imitation.collector:collect", step.context["collector"]
        _drive(step, f"collector-{index}", work, step.site.containers.simulators, index)
    return None


def score(step: Step) -> None:
    _drive(step, "evaluator", "paddock.imitation.nocrash:score", step.site.containers.evaluator)


def imitate(step: Step) -> None:
    learner = worker_for(step, "learner", "paddock.imitation.training:imitate")
    run_alone(step, placed_as_learner(learner, step.site))


def _recipe(step: Step) -> dict[str, object]:
    given = given_checkpoint(step, "policy")
    policies = [hash_file(given)] if given else [e.result().digest for e in step.earlier("policy")]
    return {
        **{key: value for key, value in step.settings.items() if key != "episodes"},
        "routes": step.after["routes"][0].name,
        "policy": next(iter(policies), None),
    }


def _drive(
    step: Step, name: str, work: str, container: ContainerSettings | None, index: int = 0
) -> None:
    """One process with a simulator of its own, and a slot on a GPU."""
    worker = dataclasses.replace(
        worker_for(step, name, work),
        container=container,
        needs_paths=[Path(step.context["data"]).resolve()] if step.products else [],
        memory_cap_mb=step.site.simulator_memory_mb,
    )
    run_alone(step, worker, wants_gpu=bool(step.context["uses_gpu"] or step.site.gpus), index=index)
