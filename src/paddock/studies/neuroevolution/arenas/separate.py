"""An environment for each episode, of one agent or of a PettingZoo team."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from paddock.envs.environments import adapted, construct
from paddock.envs.settings import EnvSettings
from paddock.errors import InputError
from paddock.runtime import heartbeat
from paddock.studies.neuroevolution.arenas.teams import Team
from paddock.studies.neuroevolution.policies.design import Design


def make_task(settings: EnvSettings, render_mode: str | None = None) -> Any:
    """A Gymnasium environment or a `Team`."""
    made = construct(settings, render_mode)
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
        for seed in seeds:
            self.envs.append(env := make_task(settings, render_mode))
            rows.append(design.flatten(env.reset(seed=seed)[0]))
            heartbeat.beat()
        self._inputs, self._is_team = np.array(rows), isinstance(env, Team)
        self.inputs = self._inputs.reshape(-1, design.inputs)

    def step(self, actions: np.ndarray, live: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rewards, ended = np.zeros(len(live)), np.zeros(len(live), bool)
        if self._is_team:
            actions = actions.reshape(len(live), -1, *actions.shape[1:])
        for index in np.flatnonzero(live).tolist():
            seen, rewards[index], terminated, truncated, _ = self.envs[index].step(actions[index])
            self._inputs[index], ended[index] = self._design.flatten(seen), terminated or truncated
            heartbeat.beat()
        return rewards, ended

    def close(self) -> None:
        for env in self.envs:
            env.close()
