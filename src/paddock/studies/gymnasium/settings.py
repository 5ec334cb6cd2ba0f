"""The Gymnasium study's settings."""

from pydantic import Field, NonNegativeInt, PositiveInt

from paddock.algos.choice import LearningSettings
from paddock.algos.settings import ModelChoice
from paddock.config.validation import Settings
from paddock.envs.settings import EnvSettings


class EvaluationSettings(Settings):
    episodes: int = Field(default=100, ge=1, le=100_000)
    seed: NonNegativeInt = 0
    """Apart from the training seed, so all policies meet the same starts."""
    model: ModelChoice = "final"
    every_samples: PositiveInt | None = None
    """How often the policy is scored on validation episodes during training."""
    stop_below: tuple[float | None, ...] | None = None
    """For each validation in turn, the score that one so far must reach, or training ends."""
    validation_episodes: int = Field(default=20, ge=1, le=100_000)


class GymnasiumSettings(LearningSettings):
    env: EnvSettings
    evaluation: EvaluationSettings = EvaluationSettings()
