"""The settings of the `collection` and `imitation` studies. Defaults are those of DA-RB's code."""

from typing import Annotated, Final, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from paddock.config.settings import ExperimentSettings
from paddock.config.validation import Settings, UserPath
from paddock.driving.cameras.settings import CameraSettings
from paddock.driving.settings import CarlaSettings, RouteSettings, SimulatorName

Mode = Literal["expert", "dagger", "dart"]
Method = Literal["cloning", "noise", "dart", "dagger", "darb"]
Condition = Literal["training", "new_weather", "new_town", "new_town_and_weather"]
Density = Literal["empty", "regular", "dense"]
EYE: Final = "CentralRGB"
"""The camera that a policy drives by."""
EPISODE_NUMBERS = 100_000
"""Folders have five digits."""

T = TypeVar("T")
Distinct = Annotated[
    tuple[T, ...], Field(min_length=1), AfterValidator(lambda given: tuple(dict.fromkeys(given)))
]
Weathers = Distinct[Annotated[int, Field(ge=1, le=14)]]


def _ascending(ends: tuple[int, ...]) -> tuple[int, ...]:
    if len(ends) != 2 or ends[0] > ends[1]:
        raise ValueError(f"give the least and the most, as in [30, 60], not {list(ends)}.")
    return ends


CountRange = Annotated[tuple[Annotated[int, Field(ge=0, le=500)], ...], AfterValidator(_ascending)]


class NoiseSettings(Settings):
    percentage: float = Field(default=20.0, ge=0, le=100)
    """Of the episodes that have it."""
    intensity: float = Field(default=4.0, ge=2)
    """Give or take 2, by episode. The noise changes by 0.03 times this a second."""
    limit: PositiveFloat = 0.55


class PedalNoiseSettings(NoiseSettings):
    intensity: float = Field(default=10.0, ge=2)


class LaneKeepingRoutes(RouteSettings):
    lane_changes: bool = False
    """A policy has no command for them."""


class DatasetSettings(Settings):
    """What the original calls a dataset configuration."""

    cameras: CameraSettings = CameraSettings()
    routes: LaneKeepingRoutes = LaneKeepingRoutes()
    weathers: Weathers = (1, 3, 6, 8)
    vehicles: CountRange = (30, 60)
    walkers: CountRange = (50, 100)
    radius_m: float = Field(default=200.0, ge=60, le=2000)
    """Traffic is kept within it. This circle is about as large as CARLA's Town01."""
    top_speed_kmh: float = Field(default=36.0, ge=5, le=200)
    steer_noise: NoiseSettings = NoiseSettings()
    pedal_noise: PedalNoiseSettings = PedalNoiseSettings()
    record_every: int = Field(default=1, ge=1, le=100)
    """Steps, of a tenth of a second each."""

    def without_noise(self) -> Self:
        quiet = {"percentage": 0.0}
        noises = "steer_noise", "pedal_noise"
        return self.model_copy(
            update={key: getattr(self, key).model_copy(update=quiet) for key in noises}
        )

    def require_eye(self) -> None:
        if EYE not in self.cameras.names:
            raise ValueError(f"a policy drives by {EYE}. Add it to dataset.cameras.names.")


class EpisodeSettings(Settings):
    town: str = "Alder"
    episodes: int = Field(default=200, ge=1, le=EPISODE_NUMBERS)
    """In all, however many collectors share them."""
    redraws: int = Field(default=20, ge=0, le=1000)
    """How often one episode may fail and be drawn again."""
    batch_size: int = Field(default=16, ge=1, le=256)
    """Episodes that a policy drives side by side, also when scored. It changes the rounding."""


class CollectorSettings(EpisodeSettings):
    mode: Mode = "expert"
    first_episode: NonNegativeInt = 0
    policy: UserPath | None = None
    """An imitation experiment's name, or one of its `.pth` files."""

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if self.mode != "expert" and not self.policy:
            raise ValueError(
                f"mode {self.mode} needs collection.policy: the name of an imitation experiment, "
                "such as DARB_000, or one of its .pth files."
            )
        if self.first_episode + self.episodes > EPISODE_NUMBERS:
            raise ValueError(f"episodes are numbered below {EPISODE_NUMBERS}. Ask for fewer.")
        return self


class CameraStudySettings(ExperimentSettings):
    simulator: SimulatorName = "embedded"
    carla: CarlaSettings = CarlaSettings()
    collection: EpisodeSettings = EpisodeSettings()
    dataset: DatasetSettings = DatasetSettings()


class CollectionSettings(CameraStudySettings):
    collection: CollectorSettings = CollectorSettings()

    @model_validator(mode="after")
    def _policy_can_see(self) -> Self:
        if self.collection.policy:
            self.dataset.require_eye()
        return self


class NetworkSettings(Settings):
    backbone: Literal["small", "resnet34"] = "resnet34"
    width_px: int = Field(default=200, ge=16, le=1024)
    height_px: int = Field(default=88, ge=16, le=1024)
    hidden: int = Field(default=256, ge=8, le=4096)
    """Units in a branch's layers. Image features are twice as many, and the speed's half."""
    dropout: float = Field(default=0.5, ge=0, lt=1)


class LossSettings(Settings):
    """The weight of each error."""

    steer: NonNegativeFloat = 0.475
    throttle: NonNegativeFloat = 0.4275
    brake: NonNegativeFloat = 0.0475
    speed: NonNegativeFloat = 0.05
    pedals: Literal["absolute", "squared"] = "absolute"
    """An absolute error aims at the median, so a policy brakes only once it is half sure."""


class TrainingSettings(Settings):
    frames: PositiveInt = 360_000
    """Of expert data, before the first round."""
    data: UserPath | None = None
    """A dataset to take them from. Unset: they are collected."""
    pretrained: UserPath | None = None
    """torchvision's weights for ResNet-34, as a `.pth` file."""
    steps: PositiveInt = 300_000
    batch_size: int = Field(default=120, ge=2, le=65_536)
    learning_rate: PositiveFloat = 2e-4
    loss: LossSettings = LossSettings()
    threads: PositiveInt = 1


class RoundSettings(Settings):
    count: int = Field(default=3, ge=0, le=50)
    frames: PositiveInt = 72_000
    """That each method adds in a round."""
    expert_episodes: PositiveInt = 60
    """To take them from, where the expert drives."""
    policy_episodes: PositiveInt = 400
    """Where the policy does. Its episodes end early, and DA-RB needs a choice."""
    steps: PositiveInt = 100_000
    critical: Literal["brake_error", "control_error", "junction"] = "brake_error"
    """The score by which DA-RB keeps frames."""
    threshold: NonNegativeFloat | None = None
    """It keeps none that score this or less. Then it may get less data than the other methods."""

    @property
    def episodes(self) -> int:
        """The numbers that a round takes up."""
        return max(self.expert_episodes, self.policy_episodes)


class SuiteRoutes(LaneKeepingRoutes):
    count: int = Field(default=25, ge=1, le=10_000)
    seed: NonNegativeInt = 1
    """Not the dataset's, so that the routes are new even in the training town."""


class SuiteSettings(Settings):
    new_town: str = "Maple"
    routes: SuiteRoutes = SuiteRoutes()
    conditions: Distinct[Condition] = (
        "training",
        "new_weather",
        "new_town",
        "new_town_and_weather",
    )
    densities: Distinct[Density] = ("empty", "regular", "dense")
    weathers_per_route: PositiveInt | None = None
    """Unset: all of the condition's. Otherwise the routes take them in turn."""
    seed: NonNegativeInt = 0


class ImitationSettings(CameraStudySettings):
    methods: Distinct[Method] = ("cloning", "noise", "dart", "dagger", "darb")
    ensembles: tuple[Method, ...] = ()
    """For each of these, the mean of its policies from all rounds is scored too, if it is run."""
    network: NetworkSettings = NetworkSettings()
    training: TrainingSettings = TrainingSettings()
    rounds: RoundSettings = RoundSettings()
    evaluation: SuiteSettings = SuiteSettings()

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        self.dataset.require_eye()
        conditions = self.evaluation.conditions
        if "training" not in conditions:
            raise ValueError("`success_rate` is of `training`. Add it to evaluation.conditions.")
        if len(self.dataset.weathers) == 14 and any("weather" in each for each in conditions):
            raise ValueError("dataset.weathers leaves no new weather for evaluation.conditions.")
        if self.training.pretrained and self.network.backbone != "resnet34":
            raise ValueError("training.pretrained needs network.backbone=resnet34.")
        if self.collection.episodes + self.rounds.count * self.rounds.episodes > EPISODE_NUMBERS:
            raise ValueError(f"all rounds together may have {EPISODE_NUMBERS} episodes at most.")
        return self
