"""The worlds that a driving training steps."""

from paddock.driving.carla.server import SERVE
from paddock.envs.settings import ChunkSpec, PoolSettings
from paddock.store.steps import Step


def chunks_of(step: Step) -> list[ChunkSpec]:
    """The worlds are shared out evenly among the towns, in runs, and then cut into chunks."""
    pool, towns = PoolSettings.parse(step.settings["pool"]), step.after["routes"]
    by_world = [str(towns[world * len(towns) // pool.envs]) for world in range(pool.envs)]
    common = {
        "autoreset_mode": "SameStep",
        "task": step.settings["task"],
        "carla": step.settings.get("carla"),
        "car": step.settings["car"],
        **step.settings["traffic"],
    }
    return [
        ChunkSpec(
            factory="paddock.driving.env:DrivingVectorEnv",
            arguments={"town": by_world[first : first + pool.chunk_size], **common},
            server=SERVE if "carla" in step.settings else None,
        )
        for first in range(0, pool.envs, pool.chunk_size)
    ]
