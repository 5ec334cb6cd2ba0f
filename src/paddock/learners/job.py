"""The training job: simulators and a learner under one supervisor. Imports no torch."""

from collections.abc import Sequence

from paddock.experiment.steps import Step
from paddock.pool.fleet import add_workers
from paddock.pool.settings import ChunkSpec
from paddock.supervisor.steps import supervisor_for, work_under


def train(step: Step, chunks: Sequence[ChunkSpec]) -> None:
    """Train on `chunks`, as the step's `seed` and `algo` settings say."""
    with supervisor_for(step) as supervisor:
        addresses = map(str, add_workers(supervisor, chunks, step.context["cores"]))
        supervisor.wait_until_ready()  # Their start-up is not to count against the learner's.
        work_under(supervisor, step, "learner", "paddock.learners.training:learn", *addresses)
