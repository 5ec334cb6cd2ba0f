"""Soft actor-critic with a tuned temperature (Haarnoja et al. 2018).

For Discrete actions the expectations over the policy are exact sums (Christodoulou 2019). As in
SAC-AE (Yarats et al. 2021), only the critics' loss trains an encoder.
"""

import copy
import math

import torch
from gymnasium import spaces
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from paddock.algos.agent import Features
from paddock.algos.heads import ExactHead, SquashedHead, StochasticHead
from paddock.algos.learner import Learner, parameters_of
from paddock.algos.memory import require_room, working_bytes_per_sample
from paddock.algos.replay import ReplayBuffer, Samples
from paddock.algos.settings import SACSettings

# The target entropy, as a share of a uniform policy's. Much more keeps a Discrete policy random.
_DISCRETE_TARGET_SHARE = 0.5


def _weights_of(*modules: nn.Module | None) -> list[Tensor]:
    return [p for each in modules if each is not None for p in each.parameters() if p.requires_grad]


class SAC(Learner):
    Settings = SACSettings
    settings: SACSettings
    is_set_up = False

    def setup(self) -> None:
        settings, agent = self.settings, self.agent
        self.is_set_up = True
        self.batch_size = settings.batch_size // self.ranks.count
        batch_bytes = 2 * self.batch_size * working_bytes_per_sample(agent)
        require_room(self.ranks, {}, {"a batch (lower algo.batch_size)": batch_bytes})
        self.buffer = ReplayBuffer(self, settings.buffer_size)
        self.target = copy.deepcopy(agent)
        self.target.normaliser = agent.normaliser
        self.log_temperature = nn.ParameterList([torch.tensor([math.log(settings.temperature)])])
        self.critic_optimiser, self.actor_optimiser = (
            torch.optim.Adam(_weights_of(*modules), settings.learning_rate, fused=True)
            for modules in [
                (agent.critic, agent.encoder),
                (agent.actor, agent.head, self.log_temperature.to(self.device)),
            ]
        )

    def update(self) -> None:
        settings, agent, envs = self.settings, self.agent, self.envs
        assert isinstance(agent.head, StochasticHead)
        for _ in range(settings.rollout_steps):
            with torch.no_grad():
                envs.send(agent.head.sample(agent.policy(agent.features(envs.observations))))
            for number in self._gradient_steps_due():  # The simulators work meanwhile.
                batch = self.buffer.sample(self.batch_size, settings.return_steps)
                self.learn(batch, trains_actor=number % settings.actor_every == 0)
            self.buffer.add(envs.receive())

    def _gradient_steps_due(self) -> range:
        """Their numbers, counted from the end of the warm-up."""

        def due_by(samples: int) -> int:
            learnt = max(samples - self.settings.warm_up_samples, 0)
            return math.floor(learnt * self.settings.gradient_steps_per_sample)

        per_step = self.envs.num_envs * self.ranks.count
        return range(due_by(self.samples - per_step), due_by(self.samples))

    def learn(self, batch: Samples, trains_actor: bool = True) -> None:
        """One gradient step."""
        temperature = self.log_temperature[0].detach().exp()
        features = self.agent.features(batch.observations)
        self.log("loss/value", critic_loss := self.critic_loss(batch, features, temperature))
        self._optimiser_step(self.critic_optimiser, critic_loss)
        targets = _weights_of(self.target.critic, self.target.encoder)
        follow = get_ema_multi_avg_fn(decay=1 - self.settings.target_rate)
        follow(targets, parameters_of(self.critic_optimiser), None)
        if trains_actor:
            self._optimiser_step(
                self.actor_optimiser, self.actor_loss(features.detach(), temperature)
            )

    def critic_loss(self, batch: Samples, features: Features, temperature: Tensor) -> Tensor:
        """The soft Bellman error."""
        agent = self.agent
        with torch.no_grad():
            after = self.target.features(batch.next_observations)
            for_actor = after if agent.encoder is None else agent.features(batch.next_observations)
            min_q, entropy = self._evaluate_policy(
                agent.policy(for_actor), self.target.critic, after
            )
            targets = batch.rewards + batch.discounts * (min_q + temperature * entropy)
        if isinstance(agent.head, SquashedHead):
            values = agent.critic(features.critic, batch.actions)
        else:
            values = agent.critic(features.critic).gather(2, batch.actions.expand(2, -1)[..., None])
        return (values[:, :, 0] - targets).square().mean()

    def actor_loss(self, features: Features, temperature: Tensor) -> Tensor:
        """With the temperature's loss, which has no weight in common with it."""
        agent = self.agent
        agent.critic.requires_grad_(False)  # That spares a third of the backward pass.
        min_q, entropy = self._evaluate_policy(agent.policy(features), agent.critic, features)
        agent.critic.requires_grad_(True)
        entropy = entropy.mean()
        self.log("loss/policy", policy_loss := -min_q.mean() - temperature * entropy)
        self.log("learner/entropy", entropy)
        self.log("learner/temperature", temperature)
        surplus = entropy.detach() - self._target_entropy(features.action_mask)
        return policy_loss + self.log_temperature[0] * surplus

    def _target_entropy(self, action_mask: Tensor | None) -> Tensor | float:
        space = self.envs.action_space
        if self.settings.target_entropy is not None:
            return self.settings.target_entropy
        if isinstance(space, spaces.Box):
            return -spaces.flatdim(space)
        if action_mask is None:
            return _DISCRETE_TARGET_SHARE * math.log(spaces.flatdim(space))
        return _DISCRETE_TARGET_SHARE * action_mask.sum(1).log().mean()

    def _evaluate_policy(
        self, parameters: Tensor, critics: nn.Module, features: Features
    ) -> tuple[Tensor, Tensor]:
        """For each row, the minimum Q of the two critics under the policy, and its entropy."""
        head = self.agent.head
        if isinstance(head, SquashedHead):
            actions, log_probs = head.sample_with_gradient(parameters)
            return critics(features.critic, actions).amin(0)[:, 0], -log_probs
        assert isinstance(head, ExactHead)
        min_q = (parameters.exp() * critics(features.critic).amin(0)).sum(1)
        return min_q, head.entropy(parameters)

    def _optimiser_step(self, optimiser: torch.optim.Optimizer, loss: Tensor) -> None:
        weights = parameters_of(optimiser)
        gradients = torch.autograd.grad(loss, weights, materialize_grads=True)
        for weight, gradient in zip(weights, gradients, strict=True):
            weight.grad = gradient.contiguous()  # The fused optimiser requires it.
        optimiser.step()
