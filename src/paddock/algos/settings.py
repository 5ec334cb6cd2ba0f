"""The learners' settings, apart from their code so that planning a run imports no torch."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Discriminator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    Tag,
    model_validator,
)

from paddock.config.settings import ExperimentSettings
from paddock.config.validation import Reference, Settings, UserPath
from paddock.config.validators import bad_setting, tag_by_name
from paddock.envs.settings import PoolSettings

Sizes = Annotated[tuple[Annotated[int, Field(ge=1, le=16_384)], ...], Field(max_length=64)]
ModelChoice = Annotated[Literal["final", "best"] | UserPath, Field(union_mode="left_to_right")]
"""A model of this training; or a checkpoint file or experiment's name, which skips training."""


class NetworkSettings(Settings):
    hidden_sizes: Sizes = (64, 64)
    """Layer widths of the actor and of each critic, which share only an encoder."""
    merge_sizes: Sizes = ()
    """If given, each entry of a Dict of numbers gets its own `hidden_sizes`, and these follow."""
    activation: Literal["tanh", "relu"] = "tanh"
    layer_norm: bool = False
    orthogonal_weights: bool = True
    """Initialise weights orthogonally, rather than with torch's default."""
    continuous_head: Literal["beta", "gaussian", "squashed"] = "beta"
    """The distribution of Box actions. Discrete actions are always categorical."""
    normalise_inputs: Annotated[bool | str, Field(union_mode="left_to_right")] = False
    """Normalise by running mean and deviation: all numbers, or the named entry of a Dict."""
    encoder: Reference | None = None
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


class SACNetworkSettings(NetworkSettings):
    hidden_sizes: Sizes = (256, 256)
    merge_sizes: tuple[()] = ()
    activation: Literal["tanh", "relu"] = "relu"
    orthogonal_weights: bool = False
    continuous_head: Literal["squashed"] = "squashed"


class AlgoSettings(Settings):
    name: str
    network: NetworkSettings
    total_samples: PositiveInt = 1_000_000
    """Rounded up to whole updates, each of `rollout_steps` x `pool.envs` samples."""
    rollout_steps: PositiveInt = 128
    discount: float = Field(default=0.99, ge=0, le=1)
    ranks: Annotated[int, Field(ge=1, le=4096)] | Literal["per_simulator"] = 1
    """Processes that share the chunks and each batch. Like threads, they change float sums."""
    threads: int = Field(default=1, ge=1, le=1024)
    """Threads per rank."""

    def rank_count(self, chunks: int) -> int:
        return chunks if self.ranks == "per_simulator" else self.ranks

    def check_against(self, pool: PoolSettings) -> None:
        if pool.chunks % self.rank_count(pool.chunks):
            raise bad_setting(
                "algo.ranks",
                f"{self.ranks} cannot share {pool.chunks} chunks (pool.envs / "
                "pool.chunk_size) evenly. Make pool.envs a multiple of "
                f"{pool.chunk_size * self.rank_count(pool.chunks)}.",
            )


class PPOSettings(AlgoSettings):
    name: Literal["ppo"] = "ppo"
    network: PPONetworkSettings = PPONetworkSettings()
    minibatches: PositiveInt = 4
    epochs: PositiveInt = 4
    learning_rate: PositiveFloat = 2.5e-4
    """The initial rate, which falls linearly to zero."""
    gae_lambda: float = Field(default=0.95, ge=0, le=1)
    clip_range: PositiveFloat = 0.2
    value_clip_range: PositiveFloat | None = None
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
        self.check_minibatches(pool.envs // self.rank_count(pool.chunks), "pool.envs")

    def check_minibatches(self, envs_per_rank: int, envs_key: str) -> None:
        if (samples := self.rollout_steps * envs_per_rank) < 2 * self.minibatches:
            raise bad_setting(
                "algo.minibatches",
                f"{self.minibatches} are too many for a rank's rollout of {samples} samples. "
                f"Lower it, or raise algo.rollout_steps or {envs_key}.",
            )


class SACSettings(AlgoSettings):
    name: Literal["sac"] = "sac"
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
                "algo.buffer_size", f"it must be at least 4 times pool.envs, {4 * pool.envs}."
            )


class _HasAlgo(Settings):
    algo: Annotated[
        Annotated[PPOSettings, Tag("<ppo>")] | Annotated[SACSettings, Tag("<sac>")],
        Discriminator(
            tag_by_name("ppo"),
            custom_error_type="algo",
            custom_error_message="Its name should be ppo or sac",
        ),
    ] = PPOSettings()


def parse_algo(values: Mapping[str, Any]) -> PPOSettings | SACSettings:
    return _HasAlgo.parse({"algo": values}).algo


class LearningSettings(_HasAlgo, ExperimentSettings):
    """What every study that trains a policy has."""

    init_from: UserPath | None = None
    """A checkpoint file or another experiment's name. Training starts from its weights."""
    pool: PoolSettings = PoolSettings()

    @model_validator(mode="after")
    def _algo_fits_pool(self) -> Self:
        self.algo.check_against(self.pool)
        if (ranks := self.algo.rank_count(self.pool.chunks)) % self.site.nodes:
            raise bad_setting(
                "site.nodes",
                f"{self.site.nodes} cannot share {ranks} ranks evenly. Make "
                "algo.ranks a multiple of it.",
            )
        return self
