"""The neuroevolution study's settings."""

from typing import Annotated, Literal, Self

from pydantic import (
    Discriminator,
    Field,
    JsonValue,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    Tag,
    model_validator,
)

from paddock.config.settings import ExperimentSettings
from paddock.config.validation import Settings
from paddock.config.validators import tag_by_name
from paddock.envs.settings import EnvSettings

Probability = Annotated[float, Field(ge=0, le=1)]
Activation = Literal["tanh", "sigmoid", "relu", "identity", "clamped", "sin", "gauss", "abs"]


class TaskSettings(EnvSettings):
    action_masks: Literal[False] = False
    """Evolved policies take none."""


class PolicySettings(Settings):
    recurrent: bool = False
    """A GRU after the hidden layers, or for NEAT links that may form loops."""
    hidden_sizes: tuple[Annotated[int, Field(ge=1, le=4096)], ...] = Field(
        default=(32,), max_length=16
    )
    """NEAT finds its own."""


class _Strategy(Settings):
    population: int = Field(default=96, ge=2, le=100_000)


class GaussianSettings(_Strategy):
    sigma: PositiveFloat = 1.0
    """Of the noise on every weight, at the start."""
    sigma_decay: float = Field(default=1.0, gt=0, le=1)
    """A factor for each generation."""
    min_sigma: NonNegativeFloat = 0.0


class EliteSettings(GaussianSettings):
    name: Literal["simple_genetic", "simple_evolution"] = "simple_evolution"
    elites: PositiveInt = 10

    @model_validator(mode="after")
    def _elites_fit(self) -> Self:
        # A genetic population holds each elite and at least one child of it.
        if self.elites > (most := self.population // (1 + (self.name == "simple_genetic"))):
            raise ValueError(
                f"{self.population} members have room for {most} elites, not {self.elites}."
            )
        return self


class OpenAISettings(GaussianSettings):
    name: Literal["openai_es"] = "openai_es"
    sigma: PositiveFloat = 0.2
    learning_rate: PositiveFloat = 0.05
    mirrored: bool = False
    """Try each noise with both signs."""


class CmaSettings(_Strategy):
    name: Literal["cma_es"] = "cma_es"
    population: int = Field(default=96, ge=4, le=100_000)
    sigma: PositiveFloat = 0.5
    full_covariance_up_to: int = Field(default=500, ge=0, le=5000)
    """Weights. A larger network gets a diagonal one."""


class NeatSettings(_Strategy):
    name: Literal["neat"] = "neat"
    population: int = Field(default=150, ge=2, le=100_000)
    activations: tuple[Activation, ...] = Field(default=("tanh",), min_length=1)
    init_mean: float = 0.0
    init_sigma: NonNegativeFloat = 1.0
    mutate_sigma: NonNegativeFloat = 0.5
    weight_range: tuple[float, float] = (-30.0, 30.0)
    mutate_weight: Probability = 0.8
    """For each weight and bias. A tenth of those that change are drawn anew."""
    bias_scale: float = Field(default=1.0, gt=0, le=1000)
    """A bias is drawn, mutated and limited as a weight is, times this."""
    add_node: Probability = 0.2
    add_link: Probability = 0.5
    delete_node: Probability = 0.2
    delete_link: Probability = 0.2
    toggle_link: Probability = 0.01
    elites: NonNegativeInt = 2
    """Of each species, which pass on unchanged."""
    survival_ratio: float = Field(default=0.2, gt=0, le=1)
    disjoint_coefficient: NonNegativeFloat = 1.0
    weight_coefficient: NonNegativeFloat = 0.5
    species_threshold: PositiveFloat = 3.0
    max_stagnation: PositiveInt = 20
    """Generations without progress that end a species, but for the best two."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.weight_range[0] >= self.weight_range[1]:
            raise ValueError(f"weight_range must be [lowest, highest], not {self.weight_range}.")
        if self.elites >= self.population:
            raise ValueError(f"elites ({self.elites}) leave no room for children. Lower it.")
        return self


STRATEGY_NAMES = ("simple_genetic", "simple_evolution", "openai_es", "cma_es", "neat")
StrategySettings = Annotated[
    Annotated[EliteSettings, Tag("<simple_genetic>")]
    | Annotated[EliteSettings, Tag("<simple_evolution>")]
    | Annotated[OpenAISettings, Tag("<openai_es>")]
    | Annotated[CmaSettings, Tag("<cma_es>")]
    | Annotated[NeatSettings, Tag("<neat>")],
    Discriminator(
        tag_by_name("simple_evolution"),
        custom_error_type="strategy",
        custom_error_message=f"Its name should be one of {', '.join(STRATEGY_NAMES)}",
    ),
]


class EvolutionSettings(Settings):
    generations: int = Field(default=100, ge=1, le=1_000_000)
    """At most."""
    episodes: int = Field(default=5, ge=1, le=1000)
    """For each member's score. A generation's members meet the same, which are new."""
    chunk_size: int = Field(default=8, ge=1, le=4096)
    """Members that are evaluated as one batch. Workers take whole chunks."""
    target_return: float | None = None
    """Stop once a champion's validation reaches it."""
    validation_episodes: int = Field(default=50, ge=1, le=100_000)
    save_every: PositiveInt = 10
    """Generations between models. Each is validated."""


class EvaluationSettings(Settings):
    episodes: int = Field(default=100, ge=1, le=100_000)
    seed: NonNegativeInt = 0
    """Apart from the training seed, so all policies meet the same starts."""
    model: Literal["best", "final"] = "best"
    """The champion with the highest validation, or the last."""
    arguments: dict[str, JsonValue] = Field(default_factory=dict)
    """In place of those in `env.arguments`, such as a town that training never saw."""


class SearchSettings(Settings):
    """All that the evolution reads."""

    seed: NonNegativeInt = 0
    env: TaskSettings
    policy: PolicySettings = PolicySettings()
    strategy: StrategySettings = EliteSettings()
    evolution: EvolutionSettings = EvolutionSettings()

    @model_validator(mode="after")
    def _gru_has_a_size(self) -> Self:
        if self.policy.recurrent and self.strategy.name != "neat" and not self.policy.hidden_sizes:
            raise ValueError("a GRU is as wide as the last of policy.hidden_sizes. Give one.")
        return self


class NeuroevolutionSettings(SearchSettings, ExperimentSettings):
    evaluation: EvaluationSettings = EvaluationSettings()
