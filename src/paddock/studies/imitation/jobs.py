"""The supervised jobs. Numba and torch are imported only by their processes."""

import dataclasses

from paddock.algos.job import placed_as_learner
from paddock.config.settings import ContainerSettings
from paddock.files import hash_file
from paddock.runtime.supervised import run_alone, worker_for
from paddock.store.sources import given_checkpoint
from paddock.store.steps import Result, Step, key_name, revision_of
from paddock.studies.imitation.kinds import IMITATE, Collecting, Driving, episodes_folder
from paddock.studies.imitation.writer import collecting_into


def collect(step: Step) -> Result | None:
    with collecting_into(episodes_folder(step), _recipe(step)):
        if all(path.exists() for path in step.products):
            return Result(digest="")
        work, index = (
            "paddock.studies.imitation.collector:collect",
            step.details_as(Collecting).collector,
        )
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
    policy = hash_file(given) if (given := given_checkpoint(step, "policy")) else None
    for earlier in step.earlier("policy"):
        policy = earlier.result().digest if earlier.kind == IMITATE.name else policy
    recipe = {key: value for key, value in step.settings.items() if key != "episodes"}
    recipe |= {"routes": key_name(step.after["routes"][0]), "policy": policy}
    # A folder of the user's choice keeps its name when the code changes, so it says which it holds.
    revision = revision_of(step.dataset.record) if step.dataset and step.dataset.elsewhere else 1
    return recipe | ({"code_revision": revision} if revision > 1 else {})


def _drive(
    step: Step, name: str, work: str, container: ContainerSettings | None, index: int = 0
) -> None:
    """One process with a simulator of its own, and a slot on a GPU."""
    worker = dataclasses.replace(
        worker_for(step, name, work),
        container=container,
        needs_paths=[episodes_folder(step).resolve()] if step.products else [],
        memory_cap_mb=step.site.simulator_memory_mb,
    )
    run_alone(
        step,
        worker,
        wants_gpu=bool(step.details_as(Driving).uses_gpu or step.site.gpus),
        index=index,
    )
