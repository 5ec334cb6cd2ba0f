"""The environments that a Gymnasium training steps."""

from paddock.envs.gymnasium_chunk import gymnasium_chunks
from paddock.envs.settings import ChunkSpec, EnvSettings, PoolSettings
from paddock.store.steps import Step


def chunks_of(step: Step) -> list[ChunkSpec]:
    return gymnasium_chunks(
        EnvSettings.parse(step.settings["env"]), PoolSettings.parse(step.settings["pool"])
    )
