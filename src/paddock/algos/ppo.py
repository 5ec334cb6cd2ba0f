"""Proximal policy optimisation (Schulman et al. 2017), with generalised advantage estimation.

On several ranks it is DD-PPO (Wijmans et al. 2020): each collects its own samples, and gradients
and advantage statistics are averaged.
"""

import functools
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from paddock.algos.heads import ExactHead
from paddock.algos.learner import Learner, mean_of
from paddock.algos.memory import require_room, working_bytes_per_sample
from paddock.algos.moments import RewardScaler
from paddock.algos.rollout import Rollout
from paddock.algos.settings import PPOSettings
from paddock.envs.pool import Pool
from paddock.runtime import heartbeat
from paddock.training.ranks import Ranks

# A slow rank stops collecting once more than this share of the ranks has finished, provided that
# it has this share of its own steps.
_PREEMPT_AFTER_RANKS, _PREEMPT_AFTER_STEPS = 0.6, 0.25
_BYTES_PER_CALL = 2**16


class Batch(NamedTuple):
    """Transitions, one per row."""

    inputs: Tensor
    raw_actions: Tensor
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


class PPO(Learner):
    def __init__(self, pool: Pool, settings: PPOSettings, seed: int, ranks: Ranks) -> None:
        # Splitting a minibatch's rows over our own threads is faster than torch's threads, which
        # synchronise after every small operation and then spin on the simulators' cores. torch's
        # thread count would also change the initial weights.
        torch.set_num_threads(1)
        super().__init__(pool, settings, seed, ranks)
        assert isinstance(self.agent.head, ExactHead)
        self.settings, self._head = settings, self.agent.head
        self._own_samples = settings.rollout_steps * pool.num_envs
        self._require_room()
        self._parameters = [
            each for each in self.agent.to(ranks.device).parameters() if each.requires_grad
        ]
        self.optimiser = torch.optim.Adam(self._parameters, eps=1e-5, fused=True)
        self._scaler = RewardScaler(pool.num_envs, settings.discount).to(ranks.device)
        self._parts = {"optimiser": self.optimiser, "reward_scaler": self._scaler}
        self._rollout = Rollout(self.agent, pool, settings.rollout_steps)
        threads = ThreadPoolExecutor(settings.threads, "ppo", torch.set_num_threads, (1,))
        self._map: Callable[..., Iterator[Any]] = threads.map if settings.threads > 1 else map

    def _require_room(self) -> None:
        rollout_bytes = (self._own_samples + self.pool.num_envs) * self.agent.layout.row_bytes
        minibatch = self._own_samples / self.settings.minibatches
        require_room(
            self.ranks,
            {"the batch (lower algo.rollout_steps or pool.envs)": rollout_bytes},
            {
                "a minibatch (raise algo.minibatches)": minibatch
                * working_bytes_per_sample(self.agent)
            },
        )

    def _update(self) -> dict[str, float]:
        batch = self.collect()
        learning_rate = self.settings.learning_rate * (1 - self.updates / self.total_updates)
        self.optimiser.param_groups[0]["lr"] = learning_rate
        report = self.learn(batch)
        # Updating the normaliser before learning would distort the probability ratios.
        self.agent.adapt_to(batch.inputs, self.ranks)
        entropy = self._head.entropy(torch.from_numpy(self._rollout.distribution_parameters[0]))
        if self.settings.preempt_stragglers:
            report["learner/share_preempted"] = 1 - len(batch.inputs) / self._own_samples
        return report | {
            "learner/entropy": entropy.mean().item(),
            "learner/learning_rate": learning_rate,
        }

    def collect(self) -> Batch:
        settings, rollout = self.settings, self._rollout
        self._fill_rollout()
        steps = rollout.steps
        self._inputs = rollout.inputs[steps].copy()
        rewards, ended = rollout.rewards[:steps], rollout.ended[:steps]
        if settings.normalise_rewards:
            rewards = self._scaler.scale(rewards, ended, self.ranks)
        values = self._values(rollout.inputs[: steps + 1])
        next_values = np.where(ended, rollout.final_values[:steps], values[1:])
        advantages = estimate_advantages(
            rewards, values[:-1], next_values, ended, settings.discount, settings.gae_lambda
        )

        def rows(by_step: np.ndarray) -> Tensor:
            return torch.from_numpy(by_step[:steps]).flatten(0, 1)

        raw_actions = rows(rollout.raw_actions)
        log_probs = self._head.log_prob(rows(rollout.distribution_parameters), raw_actions)
        return Batch(rows(rollout.inputs), raw_actions, log_probs, rows(values), rows(advantages))

    def _fill_rollout(self) -> None:
        rollout, task = self._rollout, f"rollout {self.updates}"
        may_preempt = self.settings.preempt_stragglers
        for step in rollout.collect(self._inputs, self._stream("actions"), self.episodes):
            heartbeat.report_progress(self._samples_at(step))
            has_enough = step + 1 >= _PREEMPT_AFTER_STEPS * self.settings.rollout_steps
            if may_preempt and has_enough and self.ranks.enough_done(task):
                rollout.steps = step + 1
        if may_preempt:
            self.ranks.report_done(task, _PREEMPT_AFTER_RANKS)

    def _values(self, inputs: np.ndarray) -> np.ndarray:
        """State values by (step, environment). Small steps are batched, to save call overhead."""

        def values_of(block: np.ndarray) -> np.ndarray:
            heartbeat.beat()
            return self.agent.values_for(block.reshape(-1, block.shape[2])).reshape(len(block), -1)

        steps = max(_BYTES_PER_CALL // inputs[0].nbytes, 1)
        blocks = (inputs[first : first + steps] for first in range(0, len(inputs), steps))
        return np.concatenate(list(self._map(values_of, blocks)))

    def learn(self, batch: Batch) -> dict[str, float]:
        rng, reports = self._stream("minibatches"), []
        for _ in range(self.settings.epochs):
            # A rank that was pre-empted repeats its samples to fill the batch.
            order = torch.from_numpy(rng.permutation(self._own_samples) % len(batch.inputs))
            for rows in order.tensor_split(self.settings.minibatches):
                reports += (latest := self._optimiser_step(batch, rows))
                heartbeat.beat()
                if self._exceeds_max_kl(latest):
                    return mean_of(reports)
        return mean_of(reports)

    def _exceeds_max_kl(self, reports: list[dict[str, float]]) -> bool:
        if (limit := self.settings.max_kl) is None:
            return False
        return mean_of(self.ranks.gather(mean_of(reports)))["learner/kl"] > limit

    def _optimiser_step(self, batch: Batch, rows: Tensor) -> list[dict[str, float]]:
        """One optimiser step on a minibatch, of which each thread takes a share."""
        device = self.ranks.device
        advantages = batch.advantages[rows].to(device)
        if self.settings.normalise_advantages:
            _, mean, variance = self.ranks.moments(advantages)
            advantages = (advantages - mean) / (variance.sqrt() + 1e-8)

        def gradients_of(share: Tensor, scaled: Tensor) -> tuple[tuple[Tensor, ...], Any]:
            loss, report = self.loss(
                Batch(*(part.index_select(0, share).to(device) for part in batch)), scaled
            )
            weighted = loss * len(share) / len(rows)
            return torch.autograd.grad(weighted, self._parameters, materialize_grads=True), report

        shares = (each.chunk(self.settings.threads) for each in (rows, advantages))
        by_thread, reports = zip(*self._map(gradients_of, *shares), strict=True)
        gradients = [functools.reduce(torch.add, parts) for parts in zip(*by_thread, strict=True)]
        self.ranks.average(gradients)
        for parameter, gradient in zip(self._parameters, gradients, strict=True):
            parameter.grad = gradient.contiguous()  # The fused optimiser requires it.
        limit = self.settings.max_gradient_norm
        self._require_finite(torch.nn.utils.clip_grad_norm_(self._parameters, limit, foreach=True))
        self.optimiser.step()
        return list(reports)

    def loss(self, batch: Batch, advantages: Tensor) -> tuple[Tensor, dict[str, float]]:
        settings, features = self.settings, self.agent.features(batch.inputs)
        distribution_parameters = self.agent.policy(features)
        log_probs = self._head.log_prob(distribution_parameters, batch.raw_actions)
        log_ratio = log_probs - batch.log_probs
        ratio = log_ratio.exp()
        clipped = ratio.clamp(1 - settings.clip_range, 1 + settings.clip_range)
        policy_loss = -torch.minimum(ratio * advantages, clipped * advantages).mean()

        values, returns = self.agent.value(features), batch.values + batch.advantages
        errors = (values - returns).square()
        if (limit := settings.value_clip_range) is not None:
            near_old_values = batch.values + (values - batch.values).clamp(-limit, limit)
            errors = torch.maximum(errors, (near_old_values - returns).square())
        value_loss = errors.mean() / 2

        loss = policy_loss + settings.value_weight * value_loss
        if settings.entropy_weight:
            entropy = self._head.entropy(distribution_parameters).mean()
            loss = loss - settings.entropy_weight * entropy
        return loss, {
            "loss/policy": policy_loss.item(),
            "loss/value": value_loss.item(),
            "learner/kl": (ratio.detach() - 1 - log_ratio.detach()).mean().item(),
        }
