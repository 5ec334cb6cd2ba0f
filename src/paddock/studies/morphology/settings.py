"""The settings of an evolution. The defaults are the paper's."""

from typing import Annotated, Literal, Self, get_args

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt, model_validator

from paddock.algos.choice import HasAlgo
from paddock.config.settings import ExperimentSettings
from paddock.config.validation import Settings, name_or_reference
from paddock.envs.settings import PoolSettings
from paddock.studies.morphology.bodies.space import Choices, DesignSpace, Mutation
from paddock.studies.morphology.worlds.catalogue import TEST_TASKS, WORLDS

WorldName = Annotated[str, name_or_reference(*WORLDS)]
Measure = Literal[
    "fitness",
    "training_fitness",
    "return",
    "control_cost",
    "effort",
    "height_m",
    "limbs",
    "mass_kg",
]
MOST_BODIES = 100_000


class LifetimeSettings(Settings):
    envs: int = Field(default=32, ge=1, le=4096)
    max_episode_steps: PositiveInt = 1000
    control_cost: NonNegativeFloat = 1e-3
    """Times the sum of squared controls. It is part of the reward, but not of the fitness."""
    evaluation_episodes: int = Field(default=10, ge=1, le=1000)


class SelectionSettings(Settings):
    tournament: Literal["aging", "plain"] = "aging"
    """`aging` draws from the newest bodies. `plain` draws from all, and removes a loser."""
    window: PositiveInt | None = None
    """How many are the newest. Unset: as many as there were founders."""
    entrants: int = Field(default=4, ge=1, le=MOST_BODIES)
    entrants_percent: float | None = Field(default=None, gt=0, le=100)
    """Of the pool, and at least 2. It takes the place of `entrants`."""
    maximise: tuple[Measure, ...] = ("fitness",)
    minimise: tuple[Measure, ...] = ()

    @model_validator(mode="after")
    def _has_criteria(self) -> Self:
        if not (self.maximise or self.minimise):
            raise ValueError(
                "maximise and minimise are both empty. Name a measure, such as fitness."
            )
        if both := set(self.maximise) & set(self.minimise):
            raise ValueError(f"{min(both)} is in maximise and in minimise. Remove one.")
        return self


class EvolutionSettings(Settings):
    search: Literal["tournaments", "random"] = "tournaments"
    """`random` is the control: each generation is drawn as the founders were."""
    founders: PositiveInt = 576
    generations: int = Field(default=107, ge=0, le=2000)
    """After the founders, who are generation 0."""
    children: PositiveInt = 32
    """In each generation."""
    lag: PositiveInt = 1
    """Generation g selects from those up to g - lag. So this many can live at once."""
    mutations: Choices[Mutation] = get_args(Mutation)
    bodies_per_job: PositiveInt = 1

    @model_validator(mode="after")
    def _within_limits(self) -> Self:
        if (bodies := self.founders + self.generations * self.children) > MOST_BODIES:
            raise ValueError(f"That is {bodies:,} bodies, and the most is {MOST_BODIES:,}.")
        return self


class RetrainingSettings(Settings):
    """Fresh lifetimes, since the luck that got a body selected must not count towards its score."""

    bodies: PositiveInt = 32
    """The most that are taken of the founders, and of the last generation."""
    best: PositiveInt = 10
    """How many of the best of all are retrained, as candidates for the champion."""
    repeats: int = Field(default=3, ge=1, le=100)
    """The lifetimes by which each candidate is judged. The champion is scored on as many more."""


class TransferSettings(Settings):
    tasks: tuple[WorldName, ...] = tuple(TEST_TASKS)
    bodies: NonNegativeInt = 10
    """The best candidates. Each learns each task from scratch."""
    total_samples: PositiveInt | None = None
    """Unset: `algo.total_samples`."""


class MorphologySettings(HasAlgo, ExperimentSettings):
    world: WorldName = "FT"
    bodies: DesignSpace = DesignSpace()
    evolution: EvolutionSettings = EvolutionSettings()
    selection: SelectionSettings = SelectionSettings()
    lifetime: LifetimeSettings = LifetimeSettings()
    retraining: RetrainingSettings = RetrainingSettings()
    transfer: TransferSettings = TransferSettings()

    @model_validator(mode="after")
    def _fits_a_lifetime(self) -> Self:
        if self.algo.ranks != 1 or getattr(self.algo, "preempt_stragglers", False):
            raise ValueError("A lifetime is one process. Remove algo.ranks and preempt_stragglers.")
        self.algo.check_against(PoolSettings(envs=self.lifetime.envs, chunk_size=1))
        return self
