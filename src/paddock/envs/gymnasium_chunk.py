"""Any Gymnasium environment as a chunk."""

import functools
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from gymnasium.vector.utils import concatenate, create_empty_array

from paddock.envs.environments import make_env
from paddock.envs.settings import ChunkSpec, EnvSettings, PoolSettings
from paddock.runtime import heartbeat
from paddock.seeds import derive_seed


def gymnasium_chunks(env: EnvSettings, pool: PoolSettings) -> list[ChunkSpec]:
    arguments = {"env": env.plain(), "num_envs": pool.chunk_size}
    return [ChunkSpec(factory=f"{__name__}:GymnasiumChunk", arguments=arguments)] * pool.chunks


class _Replayable(gym.Wrapper):
    """Seeds every episode by its number and records its actions, which is all of its state."""

    def __init__(self, settings: EnvSettings) -> None:
        super().__init__(make_env(settings))
        self._seed, self._episode = 0, -1
        self._actions: list[Any] = []
        self.deterministic = not (self.env.spec and self.env.spec.nondeterministic)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        self._seed, self._episode = (self._seed, self._episode + 1) if seed is None else (seed, 0)
        self._actions = []
        heartbeat.beat()
        return self.env.reset(seed=derive_seed(self._seed, "episode", self._episode))

    def step(self, action: Any) -> Any:
        if self.deterministic:
            self._actions.append(np.array(action))
        heartbeat.beat()  # For each environment, so that a slow chunk does not look frozen.
        return self.env.step(action)

    def snapshot(self) -> dict[str, Any]:
        return {"seed": self._seed, "episode": self._episode, "actions": np.array(self._actions)}

    def restore(self, snapshot: dict[str, Any]) -> Any:
        self._seed, self._episode = snapshot["seed"], snapshot["episode"] - 1
        observation, _ = self.reset()
        for action in snapshot["actions"]:
            observation, _, terminated, truncated, _ = self.step(action)
            if terminated or truncated:  # It did not the first time, so the replay has diverged.
                return self.reset()[0]
        return observation


class GymnasiumChunk(SyncVectorEnv):
    careful, set_aside = False, ()  # It has no routes.

    def __init__(self, env: dict[str, Any], num_envs: int) -> None:
        makers = [functools.partial(_Replayable, EnvSettings.parse(env))] * num_envs
        super().__init__(makers, autoreset_mode=AutoresetMode.SAME_STEP)
        self.deterministic: bool = all(self.get_attr("deterministic"))

    def snapshot(self) -> list[dict[str, Any]]:
        return list(self.call("snapshot"))

    def restore(self, snapshot: list[dict[str, Any]]) -> Any:
        states = zip(self.envs, snapshot, strict=True)
        rows = [env.get_wrapper_attr("restore")(state) for env, state in states]
        space = self.single_observation_space
        batch: Any = create_empty_array(space, self.num_envs)
        return concatenate(space, rows, batch)
