"""Run a policy in a pool for a fixed number of steps."""

from collections.abc import Iterator

import numpy as np

from paddock.algos.agent import Agent
from paddock.algos.episodes import EpisodeTally
from paddock.envs.pool import Group, Pool


class Rollout:
    """Arrays by (step, environment). `inputs` has one more step: where the next rollout starts.

    Every update reuses the arrays, as images make them too large to allocate each time.
    """

    def __init__(self, agent: Agent, pool: Pool, steps: int) -> None:
        self._agent, self._pool, self.steps = agent, pool, steps
        self.inputs = np.zeros((steps + 1, pool.num_envs, agent.layout.row_bytes), np.uint8)
        example = agent.distribution_parameters_for(self.inputs[0, :1])
        raw_actions, shape = agent.head.deterministic_action(example), (steps, pool.num_envs)
        self.distribution_parameters = np.zeros(shape + example.shape[1:], example.dtype)
        self.raw_actions = np.zeros(shape + raw_actions.shape[1:], raw_actions.dtype)
        self.rewards = np.zeros(shape, np.float32)
        self.ended = np.zeros(shape, bool)
        self.final_values = np.zeros(shape, np.float32)
        """The value of a truncated episode's last state. Zero elsewhere."""

    def collect(
        self, first_inputs: np.ndarray, rng: np.random.Generator, episodes: EpisodeTally
    ) -> Iterator[int]:
        """Yields each step's number as it begins. Lowering `steps` then ends the rollout early.

        The halves take turns, so that the simulators work while the policy is evaluated.
        """
        self.inputs[0], self.final_values[:], self.steps = first_inputs, 0, len(self.rewards)
        players = (self._play(half, rng, episodes) for half in self._pool.halves)
        for step, _ in enumerate(zip(*players, strict=True)):
            yield step

    def _play(
        self, half: Group, rng: np.random.Generator, episodes: EpisodeTally
    ) -> Iterator[None]:
        agent, step = self._agent, 0
        while step < self.steps:
            now = step, half.rows
            self.distribution_parameters[now] = agent.distribution_parameters_for(self.inputs[now])
            self.raw_actions[now] = agent.head.sample(self.distribution_parameters[now], rng)
            self._pool.begin_step(half, agent.head.to_action(self.raw_actions[now]))
            yield
            observations, rewards, terminated, truncated, infos = self._pool.finish_step(half)
            step += 1
            agent.layout.pack(observations, out=self.inputs[step, half.rows])
            self.rewards[now], self.ended[now] = rewards, terminated | truncated
            episodes.add(half.rows, rewards, self.ended[now], infos)
            # Truncation is not termination, so the last state's value is bootstrapped.
            if (cut_short := truncated & ~terminated).any():
                finals = agent.layout.pack(self._pool.stack(infos["final_obs"][cut_short]))
                self.final_values[now][cut_short] = agent.values_for(finals)
