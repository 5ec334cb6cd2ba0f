"""Any Gymnasium environment as a chunk."""

import contextlib
from typing import Any

import gymnasium as gym
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from gymnasium.vector.utils import concatenate, create_empty_array

from paddock.envs.environments import is_deterministic, make_env
from paddock.envs.replayable import Replayable
from paddock.envs.settings import ChunkSpec, EnvSettings, PoolSettings
from paddock.seeds import derive_seed, episode_seed


def gymnasium_chunks(env: EnvSettings, pool: PoolSettings) -> list[ChunkSpec]:
    return [
        ChunkSpec(
            factory=f"{__name__}:GymnasiumChunk",
            arguments={"env": env.plain(), "first": first, "num_envs": pool.chunk_size},
            carries_state=True,
        )
        for first in range(0, pool.envs, pool.chunk_size)
    ]


class _Numbered(gym.Wrapper):
    """Seeds every episode by its number."""

    env: Replayable

    def __init__(self, env: Replayable) -> None:
        super().__init__(env)
        self._seed, self._episode, self._has_long_seeds = 0, -1, False

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        self._seed, self._episode = (self._seed, self._episode + 1) if seed is None else (seed, 0)
        return self.env.reset(seed=self._episode_seed())

    def _episode_seed(self) -> int:
        if self._has_long_seeds:
            return derive_seed(self._seed, "episode", self._episode)
        return episode_seed(self._seed, "training", self._episode)

    def snapshot(self) -> dict[str, Any]:
        own = {"seed": self._seed, "episode": self._episode, "long_seeds": self._has_long_seeds}
        return self.env.episode() | own

    def restore(self, snapshot: dict[str, Any], *, replays: bool) -> Any:
        """A training from a checkpoint of version 1 goes on with the 63-bit seeds that it had."""
        self._seed, self._episode = snapshot["seed"], snapshot["episode"]
        self._has_long_seeds = snapshot.get("long_seeds", True)
        episode = {"state": None, "checksum": None, **snapshot, "seed": self._episode_seed()}
        return self.env.replay(episode if replays else episode | {"actions": []})


class GymnasiumChunk(SyncVectorEnv):
    careful, set_aside = False, ()  # It has no routes.

    def __init__(self, env: dict[str, Any], first: int, num_envs: int) -> None:
        settings = EnvSettings.parse(env)
        with contextlib.ExitStack() as on_failure:
            self._numbered = [
                on_failure.enter_context(_Numbered(make_env(settings, number=number)))
                for number in range(first, first + num_envs)
            ]
            makers: list[Any] = [lambda each=each: each for each in self._numbered]
            super().__init__(makers, autoreset_mode=AutoresetMode.SAME_STEP)
            on_failure.pop_all()
        self.deterministic = is_deterministic(self._numbered[0])

    def snapshot(self) -> list[dict[str, Any]]:
        return [each.snapshot() for each in self._numbered]

    def restore(self, snapshot: list[dict[str, Any]]) -> Any:
        pairs = zip(self._numbered, snapshot, strict=True)
        rows = [env.restore(each, replays=self.deterministic) for env, each in pairs]
        if any(row is None for row in rows):
            return None
        space = self.single_observation_space
        batch: Any = create_empty_array(space, self.num_envs)
        return concatenate(space, rows, batch)
