"""Run a policy in a pool for a fixed number of steps."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from gymnasium.vector.utils import concatenate, create_empty_array

from paddock.learners.agent import Agent
from paddock.learners.episodes import EpisodeTally
from paddock.pool.pool import Group, Pool


class Rollout:
    """Arrays by (step, environment). `inputs` has one more step: where the next rollout starts."""

    def __init__(self, agent: Agent, pool: Pool, steps: int, first_inputs: torch.Tensor) -> None:
        self._agent, self._pool = agent, pool
        with torch.no_grad():
            parameters = agent.policy(first_inputs).numpy()
        draws = agent.head.typical(parameters)
        self.inputs = first_inputs.new_empty(steps + 1, *first_inputs.shape)
        self.inputs[0] = first_inputs
        self.parameters = np.zeros((steps, *parameters.shape), parameters.dtype)
        self.draws = np.zeros((steps, *draws.shape), draws.dtype)
        self.rewards = np.zeros((steps, pool.num_envs), np.float32)
        self.ended = np.zeros((steps, pool.num_envs), bool)
        self.final_values = np.zeros((steps, pool.num_envs), np.float32)
        """Of the last state of an episode that was cut short. Zero elsewhere."""

    @torch.inference_mode()
    def collect(self, rng: np.random.Generator, episodes: EpisodeTally) -> Iterator[int]:
        """Yields each step's number as it begins.

        The halves take turns, so that the simulators work while the policy is evaluated.
        """
        players = (self._play(half, rng, episodes) for half in self._pool.halves)
        for step, _ in enumerate(zip(*players, strict=True)):
            yield step

    def _play(
        self, half: Group, rng: np.random.Generator, episodes: EpisodeTally
    ) -> Iterator[None]:
        agent, inputs = self._agent, self.inputs.numpy()
        for step in range(len(self.rewards)):
            now = step, half.rows
            self.parameters[now] = agent.policy(torch.from_numpy(inputs[now])).numpy()
            self.draws[now] = agent.head.sample(self.parameters[now], rng)
            self._pool.begin_step(half, agent.head.to_action(self.draws[now]))
            yield
            observations, rewards, terminated, truncated, infos = self._pool.finish_step(half)
            inputs[step + 1, half.rows] = agent.inputs(observations).numpy()
            self.rewards[now], self.ended[now] = rewards, terminated | truncated
            episodes.add(half.rows, rewards, self.ended[now], infos)
            # A time limit is no true ending: the state in which it struck still has a value.
            if (cut_short := truncated & ~terminated).any():
                self.final_values[now][cut_short] = self._values(infos["final_obs"][cut_short])

    def _values(self, observations: np.ndarray) -> np.ndarray:
        space = self._pool.single_observation_space
        empty: Any = create_empty_array(space, len(observations))
        return self._agent.value(
            self._agent.inputs(concatenate(space, observations, empty))
        ).numpy()
