"""The Gymnasium study's settings."""

from pydantic import Field, NonNegativeInt

from paddock.algos.settings import LearningSettings, ModelChoice
from paddock.config.validation import Settings
from paddock.envs.settings import EnvSettings


class EvaluationSettings(Settings):
    episodes: int = Field(default=100, ge=1, le=100_000)
    seed: NonNegativeInt = 0
    """Apart from the training seed, so all policies meet the same starts."""
    model: ModelChoice = "final"


class GymnasiumSettings(LearningSettings):
    env: EnvSettings
    evaluation: EvaluationSettings = EvaluationSettings()
