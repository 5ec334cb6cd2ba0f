"""Any Gymnasium environment as a chunk."""

import functools
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, SyncVectorEnv

from paddock.experiment.seeds import derive_seed
from paddock.pool.settings import ChunkSpec, PoolSettings


def gymnasium_chunks(env_id: str, pool: PoolSettings) -> list[ChunkSpec]:
    arguments = {"env_id": env_id, "num_envs": pool.chunk_size}
    return [ChunkSpec(factory=f"{__name__}:GymnasiumChunk", arguments=arguments)] * pool.chunks


class _Replayable(gym.Wrapper):
    """Seeds every episode by its number and records its actions, which is all of its state."""

    def __init__(self, env_id: str) -> None:
        super().__init__(gym.make(env_id))
        self._seed, self._episode = 0, -1
        self._actions: list[Any] = []

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        self._seed, self._episode = (self._seed, self._episode + 1) if seed is None else (seed, 0)
        self._actions = []
        return self.env.reset(seed=derive_seed(self._seed, "episode", self._episode))

    def step(self, action: Any) -> Any:
        self._actions.append(np.array(action))
        return self.env.step(action)

    def snapshot(self) -> dict[str, Any]:
        return {"seed": self._seed, "episode": self._episode, "actions": np.array(self._actions)}

    def restore(self, snapshot: dict[str, Any]) -> None:
        self._seed, self._episode = snapshot["seed"], snapshot["episode"] - 1
        self.reset()
        for action in snapshot["actions"]:
            self.step(action)


class GymnasiumChunk(SyncVectorEnv):
    def __init__(self, env_id: str, num_envs: int) -> None:
        makers = [functools.partial(_Replayable, env_id)] * num_envs
        super().__init__(makers, autoreset_mode=AutoresetMode.SAME_STEP)

    def snapshot(self) -> list[dict[str, Any]]:
        return list(self.call("snapshot"))

    def restore(self, snapshot: list[dict[str, Any]]) -> None:
        for env, state in zip(self.envs, snapshot, strict=True):
            env.get_wrapper_attr("restore")(state)
