"""The driving study's training job."""

from paddock.experiment.steps import Result, Step
from paddock.learners.job import train
from paddock.pool.settings import ChunkSpec, PoolSettings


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


def train_driver(step: Step) -> Result:
    """Train a driving policy."""
    return train(step, training_chunks(step))
