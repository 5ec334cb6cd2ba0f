"""The learners' settings, apart from their code so that planning a run imports no torch."""

from typing import Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from paddock.experiment.errors import InputError
from paddock.experiment.settings import Settings


class NetworkSettings(Settings):
    hidden_sizes: tuple[PositiveInt, ...] = (64, 64)
    """Of the actor and of the critic, which share no weights."""
    activation: Literal["tanh", "relu"] = "tanh"
    continuous_head: Literal["beta", "gaussian"] = "beta"
    """The distribution of Box actions. Discrete actions are always categorical."""


class PPOSettings(Settings):
    name: Literal["ppo"] = "ppo"
    total_samples: PositiveInt = 1_000_000
    """Rounded up to whole updates, each of `rollout_steps` x `pool.envs` samples."""
    rollout_steps: PositiveInt = 128
    minibatches: PositiveInt = 4
    epochs: PositiveInt = 4
    learning_rate: PositiveFloat = 2.5e-4
    """At the start. It falls linearly to zero."""
    discount: float = Field(default=0.99, ge=0, le=1)
    gae_lambda: float = Field(default=0.95, ge=0, le=1)
    clip_range: PositiveFloat = 0.2
    value_clip_range: PositiveFloat | None = None
    normalise_advantages: bool = True
    entropy_weight: NonNegativeFloat = 0.01
    value_weight: NonNegativeFloat = 0.5
    """On half the squared error."""
    max_gradient_norm: PositiveFloat = 0.5
    threads: PositiveInt = 1
    """They share each minibatch. That changes float sums, so this is no site setting."""
    network: NetworkSettings = NetworkSettings()

    def check_batch(self, envs: int) -> None:
        if (samples := self.rollout_steps * envs) < 2 * self.minibatches:
            raise InputError(
                f"algo.minibatches is {self.minibatches}, too many for a rollout of {samples} "
                "samples. Lower it, or raise algo.rollout_steps or pool.envs."
            )
