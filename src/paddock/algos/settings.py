"""The learners' settings, apart from their code so that planning a run imports no torch."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    Discriminator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    Tag,
    model_validator,
)

from paddock.config.calls import Call
from paddock.config.validation import Settings, UserPath
from paddock.config.validators import bad_setting
from paddock.envs.settings import PoolSettings

Sizes = Annotated[tuple[Annotated[int, Field(ge=1, le=16_384)], ...], Field(max_length=64)]


def _kind_of_model(given: Any) -> str:
    if isinstance(given, Mapping | Call):
        return "<code>"
    is_code = ":" in (text := str(given)) and "/" not in text and not text.endswith(".pth")
    return "<code>" if is_code else "<trained>" if text in ("final", "best") else "<stored>"


ModelChoice = Annotated[
    Annotated[Literal["final", "best"], Tag("<trained>")]
    | Annotated[UserPath, Tag("<stored>")]
    | Annotated[Call, Tag("<code>")],
    Discriminator(_kind_of_model),
]
"""A model of this training. A checkpoint, an experiment or the user's code skips training."""


class NetworkSettings(Settings):
    hidden_sizes: Sizes = (64, 64)
    """Layer widths of the actor and of each critic, which share only an encoder."""
    merge_sizes: Sizes = ()
    """If given, each entry of a Dict of numbers gets its own `hidden_sizes`, and these follow."""
    activation: Literal["tanh", "relu"] = "tanh"
    layer_norm: bool = False
    orthogonal_weights: bool = True
    """Initialise weights orthogonally, rather than with torch's default."""
    continuous_head: Literal["beta", "gaussian", "squashed", "deterministic"] = "beta"
    """The distribution of Box actions. Discrete actions are always categorical."""
    normalise_inputs: Annotated[bool | str, Field(union_mode="left_to_right")] = False
    """Normalise by running mean and deviation: all numbers, or the named entry of a Dict."""
    recurrent: Literal["gru", "lstm"] | None = None
    """A memory before the hidden layers. The actor and the critic each have their own."""
    recurrent_size: int = Field(default=64, ge=1, le=16_384)
    encoder: Call | None = None
    """Makes a module from the observation space. Unset: for images the one below, else none."""
    convolutions: tuple[tuple[PositiveInt, PositiveInt, PositiveInt], ...] = (
        (16, 8, 4),
        (32, 4, 2),
        (32, 3, 1),
    )
    """The channels, kernel and stride of each."""
    number_sizes: Sizes = (64,)
    """Layers for the numbers that come with images."""
    joint_sizes: Sizes = (256,)
    """Layers for the features of images and numbers together."""


class PPONetworkSettings(NetworkSettings):
    continuous_head: Literal["beta", "gaussian"] = "beta"


class _PlainNetworkSettings(NetworkSettings):
    hidden_sizes: Sizes = (256, 256)
    merge_sizes: tuple[()] = ()
    activation: Literal["tanh", "relu"] = "relu"
    orthogonal_weights: bool = False

    @model_validator(mode="after")
    def _has_no_memory(self) -> Self:
        if self.recurrent:
            raise ValueError("only PPO can be recurrent. Unset algo.network.recurrent.")
        return self


class SACNetworkSettings(_PlainNetworkSettings):
    continuous_head: Literal["squashed"] = "squashed"


class OwnNetworkSettings(_PlainNetworkSettings):
    continuous_head: Literal["deterministic"] = "deterministic"


class AlgoSettings(Settings):
    """What every learner has."""

    family: ClassVar[str]
    """It decides on the agent's networks, and on the tuned settings in `config/`."""

    name: str
    network: NetworkSettings
    total_samples: PositiveInt = 1_000_000
    """Rounded up to whole updates, each of `rollout_steps` x `pool.envs` samples."""
    rollout_steps: PositiveInt = 128
    discount: float = Field(default=0.99, ge=0, le=1)
    schedule: Literal["constant", "linear", "cosine"] = "constant"
    """Of every optimiser's learning rate. All but `constant` reach zero at `total_samples`."""
    precision: Literal["float32", "bfloat16"] = "float32"
    """Of the agent's encoder during training. Weights, heads and losses are always float32."""
    compile: bool = False
    """Put the encoder's gradient passes through torch.compile. It changes the rounding."""
    ranks: Annotated[int, Field(ge=1, le=4096)] | Literal["per_simulator"] = 1
    """Processes that share the chunks and each batch. Like threads, they change float sums."""
    threads: int = Field(default=1, ge=1, le=1024)
    """Threads per rank."""

    def rank_count(self, chunks: int) -> int:
        return chunks if self.ranks == "per_simulator" else self.ranks

    def share_of_learning_rate(self, progress: float) -> float:
        cosine = (1 + math.cos(math.pi * progress)) / 2
        return {"constant": 1.0, "linear": 1 - progress, "cosine": cosine}[self.schedule]

    def modules(self) -> dict[str, str | None]:
        """The settings that may name the user's code, by their keys."""
        encoder = self.network.encoder
        return {"algo.name": self.name, "algo.network.encoder": encoder.name if encoder else None}

    def check_against(self, pool: PoolSettings) -> None:
        if self.compile and self.family == "ppo" and self.threads > 1:
            raise bad_setting("algo.compile", "it cannot share a pass. Set algo.threads=1.")
        if pool.chunks % self.rank_count(pool.chunks):
            raise bad_setting(
                "algo.ranks",
                f"{self.ranks} cannot share {pool.chunks} chunks (pool.envs / "
                "pool.chunk_size) evenly. Make pool.envs a multiple of "
                f"{pool.chunk_size * self.rank_count(pool.chunks)}.",
            )


class LearnerSettings(AlgoSettings):
    """The base of the settings of the user's own learner."""

    family = "own"

    network: OwnNetworkSettings = OwnNetworkSettings()


class PPOSettings(AlgoSettings):
    family = "ppo"

    name: str = "ppo"
    network: PPONetworkSettings = PPONetworkSettings()
    minibatches: PositiveInt = 4
    accumulation_steps: PositiveInt = 1
    """Parts of a minibatch that go through the network one after another, to save memory."""
    epochs: PositiveInt = 4
    learning_rate: PositiveFloat = 2.5e-4
    schedule: Literal["constant", "linear", "cosine"] = "linear"
    gae_lambda: float = Field(default=0.95, ge=0, le=1)
    clip_range: PositiveFloat = 0.2
    value_clip_range: PositiveFloat | None = None
    pessimistic_value_clip: bool = True
    """Take the larger of the clipped and unclipped errors. Off: the clipped one alone."""
    normalise_advantages: bool = True
    normalise_rewards: bool = False
    entropy_weight: NonNegativeFloat = 0.01
    value_weight: NonNegativeFloat = 0.5
    """The weight of the value loss, which is half the squared error."""
    max_gradient_norm: PositiveFloat = 0.5
    max_kl: PositiveFloat | None = None
    """An update stops after the first minibatch whose approximate KL divergence exceeds this."""
    preempt_stragglers: bool = False
    """Slow ranks cut their rollouts short. The result then depends on timing."""

    def check_against(self, pool: PoolSettings) -> None:
        super().check_against(pool)
        samples = self.rollout_steps * pool.envs // self.rank_count(pool.chunks)
        if samples < self.minibatches * max(self.accumulation_steps, 2):
            raise bad_setting(
                "algo.minibatches",
                f"{self.minibatches} are too many for a rank's rollout of {samples} samples. "
                "Lower it, or raise algo.rollout_steps or the number of environments.",
            )


class SACSettings(AlgoSettings):
    family = "sac"

    name: str = "sac"
    network: SACNetworkSettings = SACNetworkSettings()
    buffer_size: PositiveInt = 1_000_000
    """States, over all ranks."""
    batch_size: PositiveInt = 256
    """Over all ranks."""
    warm_up_samples: PositiveInt = 5000
    gradient_steps_per_sample: float = Field(default=1.0, gt=0, le=1000)
    learning_rate: PositiveFloat = 3e-4
    target_rate: float = Field(default=0.005, gt=0, le=1)
    actor_every: PositiveInt = 1
    """Gradient steps of the critics, for each of the actor and the temperature."""
    return_steps: int = Field(default=1, ge=1, le=1000)
    """Rewards in a target before it bootstraps, with no off-policy correction."""
    temperature: PositiveFloat = 1.0
    """The initial temperature."""
    target_entropy: float | None = None
    """Unset: minus the size of a Box action, or half a uniform Discrete policy's."""

    def check_against(self, pool: PoolSettings) -> None:
        super().check_against(pool)
        if self.batch_size % (ranks := self.rank_count(pool.chunks)):
            raise bad_setting("algo.batch_size", f"it must be a multiple of the {ranks} ranks.")
        if self.warm_up_samples >= self.total_samples:
            raise bad_setting(
                "algo.warm_up_samples",
                f"{self.warm_up_samples} leaves nothing of "
                f"algo.total_samples ({self.total_samples}) to learn from. Lower it.",
            )
        if self.buffer_size < 4 * pool.envs:
            raise bad_setting(
                "algo.buffer_size", f"it must be at least {4 * pool.envs}, 4 for each environment."
            )
