"""Soft actor-critic with a tuned temperature (Haarnoja et al. 2018).

For Discrete actions the expectations over the policy are exact sums (Christodoulou 2019). As in
SAC-AE (Yarats et al. 2021), only the critics' loss trains an encoder.
"""

import copy
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn

from paddock.algos.heads import ExactHead, SquashedHead
from paddock.algos.learner import Learner, mean_of
from paddock.algos.memory import require_room, working_bytes_per_sample
from paddock.algos.replay import Replay, Transitions
from paddock.algos.settings import SACSettings
from paddock.envs.pool import Pool
from paddock.runtime import heartbeat
from paddock.training.ranks import Ranks

# The target entropy, as a share of a uniform policy's. Much more keeps a Discrete policy random.
_DISCRETE_TARGET_SHARE = 0.5


def _trainable(*modules: nn.Module | None) -> list[Tensor]:
    return [p for each in modules if each is not None for p in each.parameters() if p.requires_grad]


class SAC(Learner):
    replay: Replay

    def __init__(self, pool: Pool, settings: SACSettings, seed: int, ranks: Ranks) -> None:
        super().__init__(pool, settings, seed, ranks)
        self.settings, self._batch_size = settings, settings.batch_size // ranks.count
        self._make_replay()
        agent = self.agent.to(ranks.device)
        self.target = copy.deepcopy(agent).requires_grad_(False)
        self.target.normaliser = agent.normaliser
        start = torch.tensor([math.log(settings.temperature)], device=ranks.device)
        self.log_temperature = nn.ParameterList([start])
        self._critic_weights = _trainable(agent.critic, agent.encoder)
        self._actor_weights = _trainable(agent.actor, agent.head, self.log_temperature)
        names: dict[Tensor, str] = {weight: name for name, weight in agent.named_parameters()}
        self._target_weights: list[Tensor] = [
            self.target.get_parameter(names[w]) for w in self._critic_weights
        ]
        self._for_critics, self._for_actor = (
            torch.optim.Adam(weights, settings.learning_rate, fused=True)
            for weights in (self._critic_weights, self._actor_weights)
        )
        self._parts = {
            "target": self.target,
            "log_temperature": self.log_temperature,
            "critic_optimiser": self._for_critics,
            "actor_optimiser": self._for_actor,
        }
        actions = spaces.flatdim(pool.single_action_space)
        self._is_continuous = isinstance(agent.head, SquashedHead)
        usual = -actions if self._is_continuous else _DISCRETE_TARGET_SHARE * math.log(actions)
        self._target_entropy = usual if settings.target_entropy is None else settings.target_entropy
        torch.set_num_threads(settings.threads)

    def _make_replay(self) -> None:
        settings, agent, envs = self.settings, self.agent, self.pool.num_envs
        # An episode's first state takes a row too, so a step adds at most two.
        most_rows = 2 * self.total_updates * settings.rollout_steps * envs + envs
        capacity = min(settings.buffer_size // self.ranks.count, most_rows)
        example = agent.distribution_parameters_for(self._inputs[:1])
        raw_action = agent.head.deterministic_action(example)[0]
        spare = 2 * settings.rollout_steps * envs
        self.replay = Replay(capacity, spare, envs, agent.layout.row_bytes, raw_action)
        batch_bytes = 2 * self._batch_size * working_bytes_per_sample(agent)
        require_room(
            self.ranks,
            {"the replay buffer (lower algo.buffer_size)": self.replay.nbytes},
            {"a batch (lower algo.batch_size)": batch_bytes},
        )
        self.replay.allocate()
        self.replay.begin_episodes(np.arange(envs), self._inputs)

    def take_weights(self, path: Path) -> None:
        super().take_weights(path)
        self.target.load_state_dict(self.agent.state_dict())

    def _update(self) -> dict[str, float]:
        settings, agent, pool = self.settings, self.agent, self.pool
        for_actions, for_learning = self._stream("actions"), self._stream("learning")
        reports, seen = [], []
        for step in range(settings.rollout_steps):
            heartbeat.report_progress(self._samples_at(step))
            distribution_parameters = agent.distribution_parameters_for(self._inputs)
            raw_actions = agent.head.sample(distribution_parameters, for_actions)
            pool.begin_step(pool.whole, agent.head.to_action(raw_actions))
            # The simulators work meanwhile.
            for number in self._gradient_steps_at(step):
                reach = settings.return_steps, settings.discount
                batch = self.replay.sample(for_learning, self._batch_size, *reach)
                trains_actor = number % settings.actor_every == 0
                reports += [self.learn(batch, for_learning, trains_actor)]
                heartbeat.beat()
            self._finish_step(raw_actions)
            seen += [self._inputs] * (agent.normaliser is not None)
        if seen:
            agent.adapt_to(torch.from_numpy(np.concatenate(seen)), self.ranks)
        full = [each for each in reports if "loss/policy" in each]
        return mean_of(full) if full else {}

    def _gradient_steps_at(self, step: int) -> range:
        """The numbers of the gradient steps due at `step`, counted from the end of the warm-up."""

        def due_by(samples: int) -> int:
            learnt = max(samples - self.settings.warm_up_samples, 0)
            return math.floor(learnt * self.settings.gradient_steps_per_sample)

        return range(due_by(self._samples_at(step - 1)), due_by(self._samples_at(step)))

    def _finish_step(self, raw_actions: np.ndarray) -> None:
        pool, layout = self.pool, self.agent.layout
        observations, rewards, terminated, truncated, infos = pool.finish_step(pool.whole)
        ended, self._inputs = terminated | truncated, layout.pack(observations)
        self.episodes.add(pool.whole.rows, rewards, ended, infos)
        reached = self._inputs.copy() if ended.any() else self._inputs
        if ended.any():
            reached[ended] = layout.pack(pool.stack(infos["final_obs"][ended]))
        self.replay.add_step(raw_actions, rewards, reached, terminated)
        self.replay.begin_episodes(np.flatnonzero(ended), self._inputs[ended])

    def learn(
        self, batch: Transitions, rng: np.random.Generator, trains_actor: bool = True
    ) -> dict[str, Tensor]:
        """One gradient step."""
        agent, device = self.agent, self.ranks.device
        inputs, raw_actions, rewards, next_inputs, next_weights = (
            torch.from_numpy(part).to(device) for part in batch
        )
        shape = 2, *raw_actions.shape
        noise = torch.from_numpy(rng.standard_normal(shape, np.float32)).to(device)
        temperature = self.log_temperature[0].detach().exp()
        with torch.no_grad():
            next_features = self.target.features(next_inputs)
            for_actor = next_features if agent.encoder is None else agent.features(next_inputs)
            min_q, entropy = self._evaluate_policy(
                agent.policy(for_actor), self.target.critic, next_features, noise[0]
            )
            targets = rewards + next_weights * (min_q + temperature * entropy)

        features = agent.features(inputs)
        if self._is_continuous:
            values = agent.critic(features, raw_actions)[:, :, 0]
        else:
            taken = raw_actions.expand(2, -1)[:, :, None]
            values = agent.critic(features).gather(2, taken)[:, :, 0]
        critic_loss = (values - targets).square().mean()
        self._optimiser_step(critic_loss, self._critic_weights, self._for_critics)
        with torch.no_grad():
            torch._foreach_lerp_(
                self._target_weights, self._critic_weights, self.settings.target_rate
            )
        report = {"loss/value": critic_loss.detach(), "learner/temperature": temperature}
        return (
            report | self._train_actor(features.detach(), temperature, noise[1])
            if trains_actor
            else report
        )

    def _train_actor(
        self, features: Tensor, temperature: Tensor, noise: Tensor
    ) -> dict[str, Tensor]:
        agent = self.agent
        agent.critic.requires_grad_(False)  # That spares a third of the backward pass.
        min_q, entropy = self._evaluate_policy(
            agent.policy(features), agent.critic, features, noise
        )
        agent.critic.requires_grad_(True)
        entropy = entropy.mean()
        policy_loss = -min_q.mean() - temperature * entropy
        temperature_loss = self.log_temperature[0] * (entropy.detach() - self._target_entropy)
        self._optimiser_step(policy_loss + temperature_loss, self._actor_weights, self._for_actor)
        return {"loss/policy": policy_loss.detach(), "learner/entropy": entropy.detach()}

    def _evaluate_policy(
        self, distribution_parameters: Tensor, critics: nn.Module, features: Tensor, noise: Tensor
    ) -> tuple[Tensor, Tensor]:
        """For each row, the minimum Q of the two critics under the policy, and its entropy."""
        head = self.agent.head
        if isinstance(head, SquashedHead):
            raw_actions, log_probs = head.sample_with_gradient(distribution_parameters, noise)
            return critics(features, raw_actions).amin(0)[:, 0], -log_probs
        assert isinstance(head, ExactHead)
        min_q = (distribution_parameters.exp() * critics(features).amin(0)).sum(1)
        return min_q, head.entropy(distribution_parameters)

    def _optimiser_step(
        self, loss: Tensor, weights: Sequence[Tensor], optimiser: torch.optim.Optimizer
    ) -> None:
        self._require_finite(loss)
        gradients = torch.autograd.grad(loss, weights, materialize_grads=True)
        self.ranks.average(gradients)
        for weight, gradient in zip(weights, gradients, strict=True):
            weight.grad = gradient.contiguous()  # The fused optimiser requires it.
        optimiser.step()
