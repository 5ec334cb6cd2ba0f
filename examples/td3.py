"""TD3 (Fujimoto et al. 2018), as a learner of one's own. Run it as results/TD3_Pendulum/done."""

import copy

import torch
from gymnasium import spaces
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn

import paddock


class Critic(nn.Module):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(inputs, width),
            nn.ReLU(),
            nn.Linear(width, width),
            nn.ReLU(),
            nn.Linear(width, 1),
        )

    def forward(self, features: Tensor, actions: Tensor) -> Tensor:
        return self.layers(torch.cat([features, actions], dim=1))[:, 0]


class TD3(paddock.Learner):
    class Settings(paddock.Learner.Settings):
        learning_rate: PositiveFloat = 1e-3
        buffer_size: PositiveInt = 1_000_000
        batch_size: PositiveInt = 256
        warm_up_samples: PositiveInt = 1000
        critic_width: PositiveInt = 256
        target_rate: PositiveFloat = 0.005
        actor_every: PositiveInt = 2
        exploration_noise: NonNegativeFloat = 0.1
        target_noise: NonNegativeFloat = 0.2
        target_noise_clip: NonNegativeFloat = 0.5

    def setup(self) -> None:
        settings, agent = self.settings, self.agent
        if not isinstance(self.envs.action_space, spaces.Box):
            raise paddock.InputError(f"TD3 needs Box actions, not {self.envs.action_space}.")
        inputs = agent.critic_inputs + spaces.flatdim(self.envs.action_space)
        self.critics = nn.ModuleList(Critic(inputs, settings.critic_width) for _ in range(2))
        self.target_actor = copy.deepcopy(agent.actor)
        self.target_critics = copy.deepcopy(self.critics)
        # If there is an encoder, as for images, the critics train it.
        for_critics = [*self.critics.parameters(), *(agent.encoder or nn.Identity()).parameters()]
        rate = settings.learning_rate
        self.critic_optimiser = torch.optim.Adam(for_critics, rate, fused=True)
        self.actor_optimiser = torch.optim.Adam(agent.actor.parameters(), rate, fused=True)
        self.buffer = paddock.ReplayBuffer(self, settings.buffer_size)
        self.gradient_steps = 0

    def update(self) -> None:
        for _ in range(self.settings.rollout_steps):
            self.buffer.add(self.envs.step(self.explore()))
            if self.samples >= self.settings.warm_up_samples:
                self.learn()

    @torch.no_grad()
    def explore(self) -> Tensor:
        if self.samples < self.settings.warm_up_samples:
            return self.envs.random_actions()
        actions = self.agent.actor(self.agent.features(self.envs.observations).actor)
        return (actions + self.settings.exploration_noise * torch.randn_like(actions)).clamp(-1, 1)

    def learn(self) -> None:
        settings, agent = self.settings, self.agent
        batch = self.buffer.sample(settings.batch_size)

        # Clipped double Q-learning, with target policy smoothing.
        with torch.no_grad():
            after, limit = agent.features(batch.next_observations), settings.target_noise_clip
            noise = (settings.target_noise * torch.randn_like(batch.actions)).clamp(-limit, limit)
            next_actions = (self.target_actor(after.actor) + noise).clamp(-1, 1)
            next_values = torch.minimum(
                *(q(after.critic, next_actions) for q in self.target_critics)
            )
            targets = batch.rewards + batch.discounts * next_values
        features = agent.features(batch.observations)
        values = torch.stack([q(features.critic, batch.actions) for q in self.critics])
        critic_loss = (values - targets).square().mean()
        self.critic_optimiser.zero_grad()
        critic_loss.backward()
        self.critic_optimiser.step()
        self.log("loss/value", critic_loss)

        # Delayed updates of the policy and the targets.
        self.gradient_steps += 1
        if self.gradient_steps % settings.actor_every == 0:
            features = features.detach()
            actor_loss = -self.critics[0](features.critic, agent.actor(features.actor)).mean()
            self.actor_optimiser.zero_grad()
            actor_loss.backward(inputs=list(agent.actor.parameters()))
            self.actor_optimiser.step()
            self.log("loss/policy", actor_loss)
            self.follow(self.target_actor, agent.actor)
            self.follow(self.target_critics, self.critics)

    @torch.no_grad()
    def follow(self, target: nn.Module, source: nn.Module) -> None:
        for slow, fast in zip(target.parameters(), source.parameters(), strict=True):
            slow.lerp_(fast, self.settings.target_rate)
