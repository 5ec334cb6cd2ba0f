"""The driving study's supervised jobs. Torch and numba are imported only by their processes."""

from paddock.experiment.steps import Step
from paddock.learners import job
from paddock.pool.settings import ChunkSpec, PoolSettings
from paddock.supervisor.steps import supervisor_for, work_under


def training_chunks(step: Step) -> list[ChunkSpec]:
    """The worlds are shared out evenly among the towns, in runs, and then cut into chunks."""
    pool, towns = PoolSettings.parse(step.settings["pool"]), step.after["routes"]
    stages = [str(towns[world * len(towns) // pool.envs]) for world in range(pool.envs)]
    common = {"autoreset_mode": "SameStep", **step.settings["traffic"]}
    return [
        ChunkSpec(
            factory="paddock.driving.env:DrivingVectorEnv",
            arguments={"town": stages[first : first + pool.chunk_size], **common},
        )
        for first in range(0, pool.envs, pool.chunk_size)
    ]


def train(step: Step) -> None:
    job.train(step, training_chunks(step))


def evaluate(step: Step) -> None:
    with supervisor_for(step) as supervisor:
        work_under(supervisor, step, "evaluator", "paddock.driving.evaluation:evaluate")


def score_baselines(step: Step) -> None:
    with supervisor_for(step) as supervisor:
        work_under(supervisor, step, "baselines", "paddock.driving.baselines:score_baselines")
