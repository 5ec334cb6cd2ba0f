"""The driving study's settings."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, model_validator

from paddock.experiment.settings import ExperimentSettings, Settings, UserPath
from paddock.learners.settings import PPOSettings
from paddock.pool.settings import PoolSettings


class RouteSettings(Settings):
    """Where a town's routes come from: `file`, `folder`, or else a random walk."""

    file: UserPath | None = None
    """A leaderboard 1.0 or 2.0 route file, to be densified."""
    folder: UserPath | None = None
    """A folder of CaRL's `route_<Town>_<NN>.xml.gz`, to be used as it is."""
    count: int = Field(default=50, ge=1, le=10_000)
    """Random routes per file."""
    files: int = Field(default=1, ge=1, le=100)
    """Files of random routes per town. CaRL's own launcher needs one per simulator."""
    length_m: float = Field(default=1000.0, ge=20, le=50_000)
    seed: NonNegativeInt = 0

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.file and self.folder:
            raise ValueError("give either file or folder, not both.")
        return self


class EvaluationRouteSettings(RouteSettings):
    seed: NonNegativeInt = 1
    """Not the training routes' seed, so that the routes are new even in a training town."""


class TrafficSettings(Settings):
    vehicles: int = Field(default=30, ge=0, le=500)
    walkers: int = Field(default=10, ge=0, le=500)
    radius_m: float = Field(default=120.0, ge=60, le=2000)
    """Actors are kept within this distance of the ego: those left behind reappear near its edge."""
    signals: bool = True
    """Off: lights and signs do not exist, and junctions go by order of arrival."""


class TrainingSettings(Settings):
    towns: tuple[str, ...] | None = Field(default=None, min_length=1)
    """Unset: all towns of `routes.file` or `routes.folder`, or else four built-in ones."""
    routes: RouteSettings = RouteSettings()


class EvaluationSettings(Settings):
    towns: tuple[str, ...] | None = Field(default=None, min_length=1)
    """Unset: all towns of `routes.file` or `routes.folder`, or else the built-in Maple."""
    routes: EvaluationRouteSettings = EvaluationRouteSettings()
    seed: NonNegativeInt = 0
    """Of the traffic. It is apart from the training seed, so all policies meet the same start."""
    model: Annotated[Literal["final", "best"] | UserPath, Field(union_mode="left_to_right")] = (
        "final"
    )
    """Or a checkpoint file or another experiment's name, in which case nothing is trained."""
    animation_s: float = Field(default=60.0, gt=0, le=600)
    """Simulated time shown in `drive.gif`."""


class DrivingSettings(ExperimentSettings):
    init_from: UserPath | None = None
    """A checkpoint file or another experiment's name. Training starts from its weights."""
    algo: PPOSettings = PPOSettings()
    pool: PoolSettings = PoolSettings()
    traffic: TrafficSettings = TrafficSettings()
    train: TrainingSettings = TrainingSettings()
    evaluation: EvaluationSettings = EvaluationSettings()

    @model_validator(mode="after")
    def _batch_fits(self) -> Self:
        self.algo.check_batch(self.pool.envs)
        return self
