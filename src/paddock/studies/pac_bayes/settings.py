"""The PAC-Bayes study's settings."""

import itertools
from typing import Annotated, Literal, Self

from pydantic import (
    Field,
    JsonValue,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from paddock.config.settings import ExperimentSettings
from paddock.config.validation import Settings, UserPath, name_or_reference

_MOST_ENTRIES, _MOST_SHARDS = 100_000_000, 10_000


class QuadrotorSettings(Settings):
    obstacles: int = Field(default=20, ge=0, le=200)
    radius_m: tuple[PositiveFloat, PositiveFloat] = (0.05, 0.3)
    decisions: int = Field(default=12, ge=1, le=1000)
    survival_weight: float = Field(default=1.0, ge=0, le=1)
    """Of the time flown. The rest of the cost is for the distance."""


class MinitaurSettings(Settings):
    max_angle_deg: float = Field(default=35.0, ge=0, le=60)
    """The ridges' slopes reach two thirds of it."""
    goal_m: float = Field(default=6.0, gt=0, le=12)
    decisions: int = Field(default=20, ge=1, le=1000)
    ticks_per_decision: int = Field(default=25, ge=1, le=1000)


class BipedSettings(Settings):
    strides: int = Field(default=50, ge=5, le=10_000)
    tube_radius_m: PositiveFloat = 0.5


BUILT_IN: dict[str, type[Settings]] = {
    "quadrotor": QuadrotorSettings,
    "minitaur": MinitaurSettings,
    "biped": BipedSettings,
}


class RobotSettings(Settings):
    name: Annotated[str, name_or_reference(*BUILT_IN)]
    arguments: dict[str, JsonValue] = Field(default_factory=dict)
    inputs: tuple[UserPath, ...] = ()
    """Files that it reads. If one changes, it is another robot."""
    uses_torch: bool = False
    """Then its factory also gets a `device`, and each shard a GPU if there is one."""

    @model_validator(mode="after")
    def _suits_a_built_in(self) -> Self:
        if self.name in BUILT_IN:
            BUILT_IN[self.name].parse(self.arguments)
            if self.uses_torch:
                raise ValueError(f"the {self.name} runs without torch. Unset uses_torch.")
        return self


class Seeds(Settings):
    """Environment `i` has the seed `first_seed + i`."""

    first_seed: NonNegativeInt
    environments: PositiveInt

    @property
    def seeds(self) -> range:
        return range(self.first_seed, self.first_seed + self.environments)

    def __str__(self) -> str:
        return f"{self.seeds[0]} to {self.seeds[-1]}"

    @model_validator(mode="after")
    def _fit_any_generator(self) -> Self:
        if self.seeds[-1] >= 2**32:
            raise ValueError(f"seeds must be below 2**32, but these are {self}.")
        return self


class GivenPrior(Seeds):
    """Its seeds are all that it was trained or tuned on."""

    mu: UserPath
    logvar: UserPath


class PriorSettings(Seeds):
    first_seed: NonNegativeInt = 1_000_000
    environments: PositiveInt = 1_000_000
    """Iterations take them in turn, and start again when there are no more."""
    iterations: int = Field(default=100, ge=0, le=1_000_000)
    batch_size: int = Field(default=48, ge=1, le=100_000)
    """Environments in an iteration."""
    pairs: int = Field(default=25, ge=1, le=10_000)
    """Of mirrored policies, drawn anew for each environment."""
    chunk_size: PositiveInt = 4
    """Environments in one task. Workers take whole chunks."""
    sigma: PositiveFloat = 2.0
    """At the start, when the mean is zero."""
    mu_learning_rate: NonNegativeFloat = 1.0
    logvar_learning_rate: NonNegativeFloat = 0.01
    ranked: bool = False
    """Follow the costs' ranks instead of the costs."""
    keep: Literal["final", "best"] = "final"
    """`best` is by training cost, which suits a batch of all the environments."""
    given: GivenPrior | None = None
    """Then nothing is learnt."""


class CertificateSettings(Seeds):
    first_seed: NonNegativeInt = 0
    environments: PositiveInt = 4000
    policies: int = Field(default=50, ge=1, le=100_000)
    delta: float = Field(default=0.01, gt=0, lt=1)
    """The chance that the bound is allowed to be wrong."""


class FreshSeeds(Seeds):
    first_seed: NonNegativeInt = 500_000
    environments: PositiveInt = 5000


class PacBayesSettings(ExperimentSettings):
    robot: RobotSettings
    prior: PriorSettings = PriorSettings()
    certificate: CertificateSettings = CertificateSettings()
    test: FreshSeeds = FreshSeeds()
    untrained_environments: NonNegativeInt | None = None
    """Of the certificate's, for the untrained prior as a control. At most. Unset: all."""
    shard_size: PositiveInt = 1000
    """Environments in one job. It changes no result."""

    @property
    def seeds_by_use(self) -> dict[str, Seeds]:
        trained = {"prior.given": self.prior.given} if self.prior.given else {"prior": self.prior}
        return {**trained, "certificate": self.certificate, "test": self.test}

    @model_validator(mode="after")
    def _seeds_are_disjoint(self) -> Self:
        for (one, ones), (other, others) in itertools.combinations(self.seeds_by_use.items(), 2):
            if ones.first_seed in others.seeds or others.first_seed in ones.seeds:
                harm = "test" if other == "test" else "bound"
                raise ValueError(
                    f"the seeds of {one} ({ones}) and {other} ({others}) overlap, which would "
                    f"void the {harm}. Move {other}.first_seed past {ones.seeds[-1]}."
                )
        return self

    @model_validator(mode="after")
    def _is_of_a_possible_size(self) -> Self:
        certificate = self.certificate
        rows = max(certificate.environments, self.test.environments)
        if rows * certificate.policies > _MOST_ENTRIES:
            raise ValueError(
                f"a cost matrix may have {_MOST_ENTRIES:,} entries. Lower certificate.policies, "
                "or the number of environments."
            )
        if rows > _MOST_SHARDS * self.shard_size:
            raise ValueError(f"that is over {_MOST_SHARDS:,} jobs. Raise shard_size.")
        return self
