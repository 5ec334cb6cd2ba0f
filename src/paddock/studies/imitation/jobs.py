"""The supervised jobs. Numba and torch are imported only by their processes."""

import dataclasses
from pathlib import Path

from paddock.algos.job import placed_as_learner
from paddock.config.settings import ContainerSettings
from paddock.files import hash_file
from paddock.runtime.supervised import run_alone, worker_for
from paddock.store.sources import given_checkpoint
from paddock.store.steps import Result, Step
from paddock.studies.imitation.writer import collecting_into


def collect(step: Step) -> Result | None:
    with collecting_into(Path(step.context["data"]), _recipe(step)):
        if all(path.exists() for path in step.products):
            return Result(digest="")
        work, index = "paddock.studies.imitation.collector:collect", step.context["collector"]
        _drive(step, f"collector-{index}", work, step.site.containers.simulators, index)
    return None


def score(step: Step) -> None:
    _drive(
        step, "evaluator", "paddock.studies.imitation.nocrash:score", step.site.containers.evaluator
    )


def imitate(step: Step) -> None:
    learner = worker_for(step, "learner", "paddock.studies.imitation.training:imitate")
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
