"""Learners as researchers write them, with their habits and mistakes."""

import collections
import itertools
import random

import numpy as np
import torch
from torch import nn

import paddock


class Same(paddock.PPO):
    """It changes nothing, and notes what its loss is given."""

    def policy_loss(self, batch, new):
        self.log("rows", len(new.log_probs))
        return super().policy_loss(batch, new)


class Auxiliary(paddock.PPO):
    """A network of its own, and a loss that draws random numbers."""

    class Settings(paddock.PPO.Settings):
        weight: float = 1.0

    def setup(self):
        super().setup()
        self.predictor = nn.Linear(self.agent.actor_inputs, 1)
        self.optimiser.add_param_group({"params": self.predictor.parameters()})

    def loss(self, batch, new):
        guesses = self.predictor(self.agent.features(batch.observations).actor)[:, 0]
        error = (guesses + torch.randn_like(guesses) - new.values).square().mean()
        return super().loss(batch, new) + self.settings.weight * error


class DQN(paddock.Learner):
    class Settings(paddock.Learner.Settings):
        width: int = 32

    @staticmethod
    def make_actor(inputs, outputs, settings):
        width = settings.width
        return nn.Sequential(nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, outputs))

    def setup(self):
        self.optimiser = torch.optim.Adam(self.agent.parameters(), 0.01)
        self.buffer = paddock.ReplayBuffer(self, 1000)

    def update(self):
        for _ in range(self.settings.rollout_steps):
            self.buffer.add(self.envs.step(self.envs.random_actions()))
            batch = self.buffer.sample(32)
            values, after = (
                self.agent.policy(self.agent.features(each))
                for each in (batch.observations, batch.next_observations)
            )
            targets = batch.rewards + batch.discounts * after.detach().amax(1)
            loss = (values.gather(1, batch.actions[:, None])[:, 0] - targets).square().mean()
            self.optimiser.zero_grad()
            loss.backward()
            self.optimiser.step()


def wide_encoder(space, width):
    return nn.Linear(space.shape[0], width)


class Ring:
    def __init__(self):
        self.rewards, self.at = np.zeros(50), 0


class SelfTraining(nn.Module):
    """It holds its own optimiser, and a count that is in no `state_dict`."""

    def __init__(self):
        super().__init__()
        self.linear, self.calls = nn.Linear(1, 1), 0
        self.optimiser = torch.optim.Adam(self.parameters(), 0.1)

    def forward(self, rewards):
        self.calls += 1
        self.optimiser.zero_grad()
        (self.linear(rewards[:, None]) - self.calls).square().mean().backward()
        self.optimiser.step()
        return self.linear.bias


class Hoarder(paddock.Learner):
    """Every kind of state and of randomness goes into its loss."""

    def setup(self):
        self.scale = torch.zeros(1, requires_grad=True)
        self.optimiser = torch.optim.Adam([*self.agent.parameters(), self.scale], 0.01)
        self.scheduler = torch.optim.lr_scheduler.MultiStepLR(self.optimiser, [20, 80])
        self.rng, self.generator = np.random.default_rng(self.seed), torch.Generator()
        self.ring, self.recent = Ring(), collections.deque([0.0], maxlen=5)
        self.nested = {"networks": [nn.Linear(1, 1)], "count": 0}
        self.critics, self.dropout = nn.ModuleList([SelfTraining()]), nn.Dropout()

    def update(self):
        for _ in range(self.settings.rollout_steps):
            step = self.envs.step(np.stack([self.envs.action_space.sample() / 2] * 2))
            self.ring.rewards[self.ring.at % 50], self.ring.at = step.rewards[0], self.ring.at + 1
            self.recent.append(step.rewards[1].item())
            self.nested["count"] += 1
            self.nested["networks"][0].bias.data += 0.01
            before, self.state = getattr(self, "state", step), step
            draws = self.rng.random() + random.random() + np.random.rand()  # noqa: NPY002
            draws += torch.rand(1) + torch.rand(1, generator=self.generator)
            memory = self.ring.rewards.mean() + sum(self.recent) + self.nested["count"]
            target = draws + memory / 99 + before.rewards[0] + self.nested["networks"][0].bias
            target += self.dropout(self.critics[0](step.rewards).detach())
            self.dropout.eval()
            actions = self.agent.policy(self.agent.features(step.observations))
            self.optimiser.zero_grad()
            (actions + self.scale - target.detach().sin()).square().mean().backward()
            self.optimiser.step()
            self.scheduler.step()


class Remembers(nn.Module):
    state_size = 3

    def __init__(self, inputs, outputs):
        super().__init__()
        self.linear = nn.Linear(inputs + 3, outputs + 3)

    def forward(self, features, state):
        both = self.linear(torch.cat([features, state], 1)).tanh()
        return both[:, 3:], both[:, :3]


class Idle(paddock.Learner):
    def setup(self):
        pass

    def update(self):
        self.envs.step(self.envs.random_actions())


class OwnMemory(Idle):
    make_actor = staticmethod(lambda inputs, outputs, _: Remembers(inputs, outputs))


class Counts(Idle):
    def setup(self):
        self.counter = itertools.count()


class LateOptimiser(Idle):
    def update(self):
        super().update()
        self.optimiser = torch.optim.SGD(self.agent.parameters())


class StandsStill(Idle):
    def update(self):
        pass


class WrongActions(Idle):
    def update(self):
        self.envs.step(torch.zeros(5, 7))


class WrongActor(Idle):
    make_actor = staticmethod(lambda inputs, outputs, _: nn.Linear(inputs, outputs + 1))


class OtherPolicy(Idle):
    def setup(self):
        self.policy = SelfTraining()

    def update(self):
        self.policy(self.envs.step(self.envs.random_actions()).rewards)


class ReplacesAgent(Idle):
    def setup(self):
        self.agent = nn.Linear(4, 2)


class LeavesAStepOpen(Idle):
    def update(self):
        super().update()
        self.envs.send(self.envs.random_actions())


class IgnoresMasks(Idle):
    def update(self):
        for _ in range(9):
            self.envs.step([3] * self.envs.num_envs)


class Halves(paddock.PPO):
    def update(self):
        super().update()
        self.optimiser.param_groups[0]["lr"] /= 2


class ForgetsSetup(paddock.PPO):
    def setup(self):
        pass


class WithActor(paddock.PPO):
    make_actor = WrongActor.make_actor


class NoMean(paddock.PPO):
    def loss(self, batch, new):
        return new.values


class WrongSettings(paddock.PPO):
    class Settings(paddock.Settings):
        weight: float = 1.0


class NoUpdate(paddock.Learner):
    def setup(self):
        pass
