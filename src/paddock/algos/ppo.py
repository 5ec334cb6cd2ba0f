"""Proximal policy optimisation (Schulman et al. 2017), with generalised advantage estimation.

On several ranks it is DD-PPO (Wijmans et al. 2020): each collects its own samples, and gradients
and advantage statistics are averaged.
"""

from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from paddock.algos.actor_critic import cleared_at, one_step, predict
from paddock.algos.batches import Batch, Prediction, minibatch_rows
from paddock.algos.heads import ExactHead
from paddock.algos.learner import Learner, parameters_of
from paddock.algos.memory import require_room, working_bytes_per_sample
from paddock.algos.moments import RewardScaler
from paddock.algos.settings import PPOSettings
from paddock.algos.stragglers import preempting
from paddock.algos.threads import ThreadedPass
from paddock.algos.vector_env import Rollout

_ENTROPY_SAMPLES = 4096  # For the log. A Beta's entropy is dear.


def estimate_advantages(
    rewards: Tensor,
    values: Tensor,
    next_values: Tensor,
    ended: Tensor,
    discount: float,
    gae_lambda: float,
) -> Tensor:
    """GAE over (step, env) tensors. `next_values` must be zero where an episode terminated."""
    advantages, decays = rewards + discount * next_values - values, discount * gae_lambda * ~ended
    for step in reversed(range(len(rewards) - 1)):
        advantages[step].addcmul_(decays[step], advantages[step + 1])
    return advantages


class PPO(Learner):
    Settings = PPOSettings
    settings: PPOSettings
    is_set_up = False

    def setup(self) -> None:
        settings, agent, envs = self.settings, self.agent, self.envs
        self.is_set_up = True
        torch.set_num_threads(1)  # `ThreadedPass` has its own.
        self._require_room()
        weights = [each for each in agent.parameters() if each.requires_grad]
        self.optimiser = torch.optim.Adam(weights, settings.learning_rate, eps=1e-5, fused=True)
        self.reward_scaler = RewardScaler(envs.num_envs, settings.discount)
        self.hidden_states = agent.blank_state(envs.num_envs).repeat(1, 2)

    @property
    def head(self) -> ExactHead:
        assert isinstance(self.agent.head, ExactHead)
        return self.agent.head

    def update(self) -> None:
        batch = self.collect()
        some = batch.parameters[:: len(batch) // _ENTROPY_SAMPLES + 1]
        unexplained = batch.advantages.var() / (batch.returns.var() + 1e-8)
        self.log("learner/entropy", self.head.entropy(some))
        self.log("learner/explained_variance", 1 - unexplained)
        self.learn(batch)

    # Collect.

    @torch.no_grad()
    def collect(self) -> Batch:
        taken = []

        def act(observations: Tensor, rows: slice, starts: np.ndarray) -> Tensor:
            before = cleared_at(starts, self.hidden_states[rows])
            parameters, values, after = one_step(self.agent, observations, before)
            actions, self.hidden_states[rows] = self.head.sample(parameters), after
            taken.append((parameters, actions, values, before, after))
            return actions

        with preempting(self) as is_enough:
            rollout = self.envs.rollout(self.settings.rollout_steps, act, is_enough)
        parameters, actions, values, states, next_states = map(torch.cat, zip(*taken, strict=True))
        by_step = values.view_as(rollout.rewards)
        next_values = self._next_values(rollout, by_step, next_states)
        advantages = self.advantages(rollout, by_step, next_values).flatten()
        return Batch(
            self.head,
            parameters,
            self.head.log_prob(parameters, actions),
            values,
            observations=rollout.observations[:-1].flatten(0, 1),
            actions=actions,
            advantages=advantages,
            returns=values + advantages,
            states=states,
            firsts=rollout.starts[:-1].flatten(),
        )

    # Estimate.

    def _next_values(self, rollout: Rollout, values: Tensor, next_states: Tensor) -> Tensor:
        """Zero after a termination. Truncation is none, so its last state's value is taken."""
        last_states = cleared_at(rollout.starts[-1], self.hidden_states)
        last = one_step(self.agent, rollout.observations[-1], last_states)[1]
        next_values = torch.cat([values[1:], last[None]]).masked_fill_(rollout.terminated, 0)
        for first in range(0, len(rollout.final_places), self.envs.num_envs):
            some = slice(first, first + self.envs.num_envs)
            places = rollout.final_places[some]
            finals = one_step(self.agent, rollout.final_observations[some], next_states[places])[1]
            next_values.view(-1).index_copy_(0, places, finals)
        return next_values

    def advantages(self, rollout: Rollout, values: Tensor, next_values: Tensor) -> Tensor:
        """All are by (step, environment)."""
        settings, rewards = self.settings, rollout.rewards
        ended = rollout.terminated | rollout.truncated
        if settings.normalise_rewards:
            rewards = self.reward_scaler.scale(rewards, ended, self.ranks)
        return estimate_advantages(
            rewards, values, next_values, ended, settings.discount, settings.gae_lambda
        )

    # Update.

    def learn(self, batch: Batch) -> None:
        settings, is_recurrent = self.settings, bool(self.agent.state_size)
        shape = settings.rollout_steps, self.envs.num_envs
        for _ in range(settings.epochs):
            for rows in minibatch_rows(len(batch), shape, settings.minibatches, is_recurrent):
                kl = self._optimiser_step(batch, rows)
                # Only with this setting does the host wait for the device between minibatches.
                if settings.max_kl and self.ranks.sum(kl) / self.ranks.count > settings.max_kl:
                    return

    def _optimiser_step(self, batch: Batch, rows: np.ndarray) -> Tensor:
        """Returns the approximate KL divergence from the policy that collected the batch."""
        settings, weights = self.settings, parameters_of(self.optimiser)
        advantages = batch.advantages[torch.from_numpy(rows).to(self.device, non_blocking=True)]
        if settings.normalise_advantages:
            count, mean, variance = self.ranks.moments(advantages)
            advantages = (advantages - mean) / ((variance * count / (count - 1)).sqrt() + 1e-8)

        self.optimiser.zero_grad()
        count_of_parts, kl = settings.accumulation_steps, advantages.new_zeros(())
        parts = np.array_split(rows, count_of_parts), advantages.tensor_split(count_of_parts)
        for some, own in zip(*parts, strict=True):
            part = replace(batch.take(some, stride=self.envs.num_envs), advantages=own)
            kl += self._add_gradients(part, weights, share=len(some) / len(rows))
        self.average_gradients(self.optimiser)
        norm = torch.nn.utils.clip_grad_norm_(weights, settings.max_gradient_norm)
        self.optimiser.step()
        self.log("learner/kl", kl)
        self.log("learner/gradient_norm", norm)
        return kl

    def _add_gradients(self, batch: Batch, weights: list[Tensor], share: float) -> Tensor:
        """Of this `share` of a minibatch. Returns its share of the KL divergence."""
        forward = ThreadedPass(
            partial(predict, self.agent, batch), len(batch), self.settings.threads
        )
        new = Prediction(self.head, *forward.outputs)
        forward.backward(loss := self.loss(batch, new), weights, share)
        log_ratio = new.log_probs.detach() - batch.log_probs
        change = log_ratio.expm1()
        self.log("loss/total", loss)
        self.log("learner/clip_fraction", change.abs() > self.settings.clip_range)
        return share * (change - log_ratio).mean()

    # The objective. `batch` is a minibatch as collected, and `new` is the network's present view.

    def loss(self, batch: Batch, new: Prediction) -> Tensor:
        settings = self.settings
        self.log("loss/policy", policy_loss := self.policy_loss(batch, new))
        self.log("loss/value", value_loss := self.value_loss(batch, new))
        loss = policy_loss + settings.value_weight * value_loss
        if settings.entropy_weight:
            loss = loss - settings.entropy_weight * new.entropy.mean()
        return loss

    def policy_loss(self, batch: Batch, new: Prediction) -> Tensor:
        ratio, limit = (new.log_probs - batch.log_probs).exp(), self.settings.clip_range
        clipped = ratio.clamp(1 - limit, 1 + limit)
        return -torch.minimum(ratio * batch.advantages, clipped * batch.advantages).mean()

    def value_loss(self, batch: Batch, new: Prediction) -> Tensor:
        errors = (new.values - batch.returns).square()
        if (limit := self.settings.value_clip_range) is not None:
            near_old_values = batch.values + (new.values - batch.values).clamp(-limit, limit)
            clipped = (near_old_values - batch.returns).square()
            errors = errors.maximum(clipped) if self.settings.pessimistic_value_clip else clipped
        return errors.mean() / 2

    def _require_room(self) -> None:
        settings, envs = self.settings, self.envs
        at_once = settings.rollout_steps * envs.num_envs / settings.minibatches
        part_bytes = at_once / settings.accumulation_steps * working_bytes_per_sample(self.agent)
        batch_bytes = envs.rollout_bytes(settings.rollout_steps)
        require_room(
            self.ranks,
            {"the batch (lower algo.rollout_steps or pool.envs)": batch_bytes},
            {"a minibatch (raise algo.accumulation_steps)": part_bytes},
        )
