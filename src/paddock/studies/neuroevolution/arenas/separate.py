"""An environment for each episode, of one agent or of a PettingZoo team."""

import contextlib
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from paddock.envs.environments import adapted, make_env
from paddock.envs.replayable import Replayable, is_finite
from paddock.envs.settings import EnvSettings
from paddock.errors import InputError
from paddock.studies.neuroevolution.arenas.teams import IS_TEAM, Team
from paddock.studies.neuroevolution.policies.design import Design


def make_task(
    settings: EnvSettings, render_mode: str | None = None, seed: int | None = None
) -> Replayable:
    """A Gymnasium environment or a `Team`. One member's blow-up must not stop the others."""
    adapter = f"{__name__}:_as_task"
    settings = settings.model_copy(update={"hide": ()})  # An evolved policy hides them itself.
    return make_env(settings, render_mode, seed=seed, adapter=adapter, must_be_finite=False)


def _as_task(made: Any, settings: EnvSettings) -> gym.Env:
    if hasattr(made, "agent_iter"):
        raise InputError(f"Setting 'env.id': {settings.id} takes turns. Name its parallel_env.")
    return Team(made, settings) if hasattr(made, "possible_agents") else adapted(made, settings)


class Separate:
    """Each is made anew, since some, as Box2D's walker, carry state from reset to reset."""

    def __init__(
        self,
        settings: EnvSettings,
        design: Design,
        seeds: Sequence[int],
        render_mode: str | None = None,
    ) -> None:
        self._design, self.envs, rows = design, [], []
        with contextlib.ExitStack() as opened:
            for seed in seeds:
                self.envs.append(
                    env := opened.enter_context(make_task(settings, render_mode, seed))
                )
                rows.append(design.flatten(env.reset(seed=seed)[0]))
            self._opened = opened.pop_all()
        self.infos: list[dict[str, float]] = [{}] * len(seeds)
        self._inputs, self._is_team = np.array(rows), env.metadata.get(IS_TEAM)
        self.inputs = self._inputs.reshape(-1, design.inputs)

    def step(self, actions: np.ndarray, live: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rewards, ended = np.zeros(len(live)), np.zeros(len(live), bool)
        if self._is_team:
            actions = actions.reshape(len(live), -1, *actions.shape[1:])
        for index in np.flatnonzero(live).tolist():
            seen, rewards[index], terminated, truncated, info = self.envs[index].step(
                actions[index]
            )
            self.infos[index] = info
            self._inputs[index], ended[index] = self._design.flatten(seen), terminated or truncated
            if not (ended[index] or is_finite(seen)):  # Its member fails, as with such a reward.
                rewards[index], ended[index] = np.nan, True
        return rewards, ended

    def close(self) -> None:
        self._opened.close()
