"""Proximal policy optimisation (Schulman et al. 2017), with generalised advantage estimation."""

import copy
import functools
import math
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from paddock.experiment.errors import PaddockError
from paddock.experiment.seeds import derive_seed, stream
from paddock.learners.agent import Agent
from paddock.learners.episodes import EpisodeTally
from paddock.learners.rollout import Rollout
from paddock.learners.settings import PPOSettings
from paddock.pool.pool import Pool
from paddock.supervisor import pulse


class Batch(NamedTuple):
    """Transitions, one per row."""

    inputs: Tensor
    draws: Tensor
    log_probs: Tensor
    values: Tensor
    advantages: Tensor


def estimate_advantages(
    rewards: np.ndarray,
    values: np.ndarray,
    next_values: np.ndarray,
    ended: np.ndarray,
    discount: float,
    gae_lambda: float,
) -> np.ndarray:
    """GAE over (step, env) arrays. `next_values` must be zero where an episode terminated."""
    advantages = rewards + discount * next_values - values
    for step in reversed(range(len(rewards) - 1)):
        advantages[step] += discount * gae_lambda * ~ended[step] * advantages[step + 1]
    return advantages


class PPO:
    """Each `update` is a function of the seed, its number and the state before it."""

    def __init__(self, pool: Pool, settings: PPOSettings, seed: int) -> None:
        self.pool, self.settings, self.seed = pool, settings, seed
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(derive_seed(seed, "weights"))
            self.agent = Agent(
                pool.single_observation_space, pool.single_action_space, settings.network
            )
        self._parameters = list(self.agent.parameters())
        self.optimiser = torch.optim.Adam(self._parameters, eps=1e-5, fused=True)
        # Threads that each take whole rows beat torch's own, which meet after every small
        # operation and then spin, taking the cores from the simulators.
        torch.set_num_threads(1)
        self._threads = ThreadPoolExecutor(settings.threads, "ppo", torch.set_num_threads, (1,))
        self.samples_per_update = settings.rollout_steps * pool.num_envs
        self.total_updates = math.ceil(settings.total_samples / self.samples_per_update)
        self.updates = 0
        self._episodes = EpisodeTally(pool.num_envs)
        self._inputs = self.agent.inputs(pool.reset(seed=derive_seed(seed, "pool"))[0])

    def update(self) -> dict[str, float]:
        """Collect one rollout and learn from it. Returns what is worth logging."""
        batch = self.collect()
        learning_rate = self.settings.learning_rate * (1 - self.updates / self.total_updates)
        self.optimiser.param_groups[0]["lr"] = learning_rate
        losses = self.learn(batch)
        self.updates += 1
        with torch.no_grad():
            entropy = self.agent.head.entropy(self.agent.policy(self._inputs)).mean().item()
        learner = {"learner/entropy": entropy, "learner/learning_rate": learning_rate}
        return self._episodes.take_means() | losses | learner

    def collect(self) -> Batch:
        agent, settings = self.agent, self.settings
        rollout = Rollout(agent, self.pool, settings.rollout_steps, self._inputs)
        for step in rollout.collect(stream(self.seed, "actions", self.updates), self._episodes):
            pulse.report_progress(
                self.updates * self.samples_per_update + step * self.pool.num_envs
            )
        self._inputs = rollout.inputs[-1].clone()

        values = np.stack(list(self._threads.map(self._values, rollout.inputs)))
        next_values = np.where(rollout.ended, rollout.final_values, values[1:])
        advantages = estimate_advantages(
            rollout.rewards,
            values[:-1],
            next_values,
            rollout.ended,
            settings.discount,
            settings.gae_lambda,
        )

        def rows(by_step: np.ndarray) -> Tensor:
            return torch.from_numpy(by_step).flatten(0, 1)

        draws = rows(rollout.draws)
        log_probs = agent.head.log_prob(rows(rollout.parameters), draws)
        inputs = rollout.inputs[:-1].flatten(0, 1)
        return Batch(inputs, draws, log_probs, rows(values[:-1]), rows(advantages))

    @torch.no_grad()
    def _values(self, inputs: Tensor) -> np.ndarray:
        pulse.beat()
        return self.agent.value(inputs).numpy()

    def learn(self, batch: Batch) -> dict[str, float]:
        rng = stream(self.seed, "minibatches", self.updates)
        reports = []
        for _ in range(self.settings.epochs):
            order = torch.from_numpy(rng.permutation(len(batch.inputs)))
            for rows in order.tensor_split(self.settings.minibatches):
                reports += self._descend(batch, rows)
                pulse.beat()
        return {key: float(np.mean([report[key] for report in reports])) for key in reports[0]}

    def _descend(self, batch: Batch, rows: Tensor) -> list[dict[str, float]]:
        """One optimiser step on a minibatch, of which each thread takes a share."""
        advantages = batch.advantages[rows]
        if self.settings.normalise_advantages:
            advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)

        def gradients_of(share: Tensor, scaled: Tensor) -> tuple[tuple[Tensor, ...], Any]:
            loss, report = self.loss(
                Batch(*(part.index_select(0, share) for part in batch)), scaled
            )
            return torch.autograd.grad(loss * len(share) / len(rows), self._parameters), report

        shares = (each.chunk(self.settings.threads) for each in (rows, advantages))
        gradients, reports = zip(*self._threads.map(gradients_of, *shares), strict=True)
        for parameter, *parts in zip(self._parameters, *gradients, strict=True):
            parameter.grad = functools.reduce(torch.add, parts)
        limit = self.settings.max_gradient_norm
        if not torch.nn.utils.clip_grad_norm_(self._parameters, limit, foreach=True).isfinite():
            raise PaddockError(
                f"The gradient is not finite in update {self.updates}. Check the observations "
                "and rewards for NaN, or lower algo.learning_rate."
            )
        self.optimiser.step()
        return list(reports)

    def loss(self, batch: Batch, advantages: Tensor) -> tuple[Tensor, dict[str, float]]:
        settings = self.settings
        parameters = self.agent.policy(batch.inputs)
        log_ratio = self.agent.head.log_prob(parameters, batch.draws) - batch.log_probs
        ratio = log_ratio.exp()
        clipped = ratio.clamp(1 - settings.clip_range, 1 + settings.clip_range)
        policy_loss = -torch.minimum(ratio * advantages, clipped * advantages).mean()

        values, returns = self.agent.value(batch.inputs), batch.values + batch.advantages
        errors = (values - returns).square()
        if (limit := settings.value_clip_range) is not None:
            near_old_values = batch.values + (values - batch.values).clamp(-limit, limit)
            errors = torch.maximum(errors, (near_old_values - returns).square())
        value_loss = errors.mean() / 2

        loss = policy_loss + settings.value_weight * value_loss
        if settings.entropy_weight:
            loss = loss - settings.entropy_weight * self.agent.head.entropy(parameters).mean()
        return loss, {
            "loss/policy": policy_loss.item(),
            "loss/value": value_loss.item(),
            "learner/kl": (ratio.detach() - 1 - log_ratio.detach()).mean().item(),
        }

    def state(self) -> dict[str, Any]:
        """A copy of all that later updates depend on. NumPy's arrays go under `arrays`."""
        episodes = self._episodes
        return {
            "agent": copy.deepcopy(self.agent.export()),
            "optimiser": copy.deepcopy(self.optimiser.state_dict()),
            "updates": self.updates,
            "inputs": self._inputs,
            "arrays": [self.pool.snapshot(), episodes.returns.copy(), episodes.lengths.copy()],
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.agent.load_state_dict(state["agent"]["weights"])
        self.optimiser.load_state_dict(state["optimiser"])
        self.updates, self._inputs = state["updates"], state["inputs"]
        snapshot, self._episodes.returns, self._episodes.lengths = state["arrays"]
        self.pool.restore(snapshot)
