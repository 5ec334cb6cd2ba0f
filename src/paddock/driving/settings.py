"""The driving study's settings."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from paddock.algos.choice import LearningSettings
from paddock.algos.settings import ModelChoice
from paddock.config.calls import Call
from paddock.config.validation import Settings, UserPath, name_or_reference
from paddock.errors import suggestion

SimulatorName = Literal["embedded", "carla"]
CarModel = Literal["generic", "mkz"]
ScoringRules = Literal["leaderboard_2.0", "leaderboard_2.1", "bench2drive"]
VECTORS = ("vector", "wide_vector")


def _known_types(names: tuple[str, ...] | str) -> tuple[str, ...] | str:
    if names == "all":
        return names
    if isinstance(names, str) or not names:
        raise ValueError("write `all`, or a list such as [Accident, ParkingExit].")
    from paddock.driving.routes.scenarios.catalogue import TYPES  # SciPy is slow to load.

    for name in names:
        if name not in TYPES:
            raise ValueError(f"there is no scenario type '{name}'. {suggestion(name, TYPES)}")
    return tuple(dict.fromkeys(names))


_ScenarioTypes = Annotated[tuple[str, ...] | str, AfterValidator(_known_types)]


class RouteSettings(Settings):
    """Where a town's routes come from: `file`, `folder`, `benchmark`, or else a random walk."""

    file: UserPath | None = None
    """A leaderboard 1.0 or 2.0 route file, to be densified."""
    folder: UserPath | None = None
    """A folder of CaRL's `route_<Town>_<NN>.xml.gz`, to be used as it is."""
    benchmark: Literal["longest6_v2"] | None = None
    """A published route file, which is fetched unless `file` or `folder` is given."""
    count: int = Field(default=50, ge=1, le=10_000)
    """Random routes per file."""
    files: int = Field(default=1, ge=1, le=100)
    """Files of random routes per town. CaRL's own launcher needs one per simulator."""
    length_m: float = Field(default=1000.0, ge=20, le=50_000)
    seed: NonNegativeInt = 0
    scenario_every_m: float | None = Field(default=None, ge=50)
    """Each such stretch of a random route gets a scenario, if one fits. CaRL's is 100."""
    scenario_types: _ScenarioTypes | None = None
    """Those that random routes get: a list, or `all`. Unset: seven that any town has room for."""
    scenario_parameters: Literal["random", "default"] = "random"
    """Drawn from Bench2Drive's ranges, or left at the leaderboard's defaults, as in longest6."""
    per_scenario_type: bool = False
    """On: there are `count` random routes for each type, each around one scenario."""
    exclude_scenarios: tuple[str, ...] = Field(default=(), max_length=1000)
    """Types that are not run, whether paddock could run them or not."""
    lane_changes: bool = True
    """Off: random routes keep to their lanes."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.file and self.folder:
            raise ValueError("give either file or folder, not both.")
        if self.per_scenario_type and self.scenario_every_m:
            raise ValueError("give either per_scenario_type or scenario_every_m, not both.")
        is_random = not (self.file or self.folder or self.benchmark)
        if (
            is_random
            and self.scenario_types
            and not (self.per_scenario_type or self.scenario_every_m)
        ):
            raise ValueError(
                "scenario_types needs scenario_every_m or per_scenario_type. Set one, or unset it."
            )
        return self


class EvaluationRouteSettings(RouteSettings):
    seed: NonNegativeInt = 1
    """Not the training routes' seed, so that the routes are new even in a training town."""


class ValidationRouteSettings(RouteSettings):
    """Unless they are given, the length and kind of these routes are the training's."""

    count: int = Field(default=8, ge=1, le=10_000)
    seed: NonNegativeInt = 2


class TrafficSettings(Settings):
    vehicles: int = Field(default=30, ge=0, le=500)
    walkers: int = Field(default=10, ge=0, le=500)
    radius_m: float = Field(default=120.0, ge=60, le=2000)
    """Actors are kept within this distance of the ego: those left behind reappear near its edge."""
    signals: bool = True
    """Off: lights and signs do not exist, and junctions go by order of arrival."""
    scenarios: bool = True
    """Off: those that the routes hold are not run."""
    background: Literal["ambient", "leaderboard"] = "ambient"
    """The leaderboard's is only around the ego's road, and `vehicles` is the most that it has."""
    green_s: float = Field(default=8.0, ge=1, le=120)
    yellow_s: float = Field(default=3.0, ge=0, le=120)
    all_red_s: float = Field(default=1.0, ge=0, le=120)


class CarSettings(Settings):
    model: CarModel = "generic"
    randomise: float = Field(default=0.0, ge=0, le=0.5)
    """Each training episode's throttle, brake and steering are stronger or weaker by up to this."""


class BirdsEyeSettings(Settings):
    size_px: int = Field(default=256, ge=16, le=2048)
    px_per_m: PositiveFloat = Field(default=2.0, ge=0.1, le=50)
    behind_px: NonNegativeInt = 100
    """From the ego's centre to the bottom edge."""
    drawing: Literal["paddock", "carl"] = "paddock"
    """`carl` has CaRL's own speed lines, lamps, choice of lights and gear, for its checkpoints."""

    @model_validator(mode="after")
    def _ego_is_in_view(self) -> Self:
        if self.behind_px >= self.size_px:
            raise ValueError(
                f"behind_px ({self.behind_px}) must be less than size_px ({self.size_px})."
            )
        return self


class _Observation(Call):
    name: Annotated[str, name_or_reference(*VECTORS, "birds_eye")]


class _Reward(Call):
    name: Annotated[str, name_or_reference("carl", "roach")]


class TaskSettings(Settings):
    """What the learner sees and is paid. A `module:function` takes a `driving.scene.Scene`."""

    observation: _Observation = _Observation(name="vector")
    birds_eye: BirdsEyeSettings = BirdsEyeSettings()
    reward: _Reward = _Reward(name="carl")
    reward_terms: dict[str, Call] = Field(default_factory=dict, max_length=100)
    """Added to the reward, and logged by name."""
    max_episode_s: float | None = Field(default=None, ge=1, le=1200)
    """A training episode is truncated here, so that a driver who waits wastes few samples."""
    bootstrap_route_end: bool = True
    """Off: a route's end terminates a training episode, as in CaRL, and does not truncate it."""
    jump_start: float = Field(default=0.0, ge=0, le=1)
    """In this share of training episodes, the expert first drives to a random point."""


def trained_on(car: CarModel, task: TaskSettings) -> dict[str, str]:
    """What a model records of its task, as `Agent.trained_on`."""
    facts = {"car": car, "observation": task.observation.name}
    return (
        facts
        if facts["observation"] in VECTORS
        else facts | {"view": task.birds_eye.model_dump_json()}
    )


class CarlaSettings(Settings):
    servers: int = Field(default=4, ge=1, le=4096)
    """For training, over all nodes. Each holds one world, so this takes the place of `pool`."""
    ticks_per_step: int = Field(default=1, ge=1, le=10)
    """CaRL trains with one. The leaderboard's server takes two."""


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
    model: ModelChoice = "final"
    simulator: SimulatorName | None = None
    """Unset: the training's."""
    rules: ScoringRules = "leaderboard_2.0"
    car: CarModel | None = None
    """Unset: `car.model`, which must be the one that the policy learnt on."""
    film_s: float = Field(default=60.0, gt=0, le=600)
    """Simulated time shown in `drive.gif`."""
    traffic: TrafficSettings | None = None
    """Unset, and in the keys that it leaves out: the training's."""
    every_samples: PositiveInt | None = None
    """How often the policy is scored on the validation routes during training."""
    stop_below: tuple[float | None, ...] | None = None
    """For each validation in turn, the score that one so far must reach, or training ends."""
    validation_towns: tuple[str, ...] | None = Field(default=None, min_length=1)
    """Unset: those of its route file or folder, or else the training's."""
    validation_routes: ValidationRouteSettings = ValidationRouteSettings()


_KINDS_OF_ROUTE = {
    *("length_m", "lane_changes", "scenario_every_m"),
    *("scenario_types", "scenario_parameters", "per_scenario_type", "exclude_scenarios"),
}


class _HasCarla(Settings):
    carla: CarlaSettings = CarlaSettings()


class DrivingSettings(_HasCarla, LearningSettings):
    simulator: SimulatorName = "embedded"
    task: TaskSettings = TaskSettings()
    car: CarSettings = CarSettings()
    traffic: TrafficSettings = TrafficSettings()
    training: TrainingSettings = TrainingSettings()
    evaluation: EvaluationSettings = EvaluationSettings()

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        if values.get("simulator") == "carla":
            servers = _HasCarla.parse({"carla": values.get("carla", {})}).carla.servers
            values = {**values, "pool": {"envs": servers, "chunk_size": 1}}
        return super().parse(values)

    @model_validator(mode="before")
    @classmethod
    def _evaluation_follows_training(cls, values: Any) -> Any:
        scoring = _group_in(values, "evaluation")
        if isinstance(traffic := scoring.get("traffic"), Mapping):
            scoring["traffic"] = _group_in(values, "traffic") | dict(traffic)
        if scoring.get("every_samples") and isinstance(
            own := scoring.get("validation_routes", {}), Mapping
        ):
            routes = _group_in(_group_in(values, "training"), "routes")
            alike = routes.keys() & _KINDS_OF_ROUTE
            scoring["validation_routes"] = {key: routes[key] for key in alike} | dict(own)
        return {**values, "evaluation": scoring} if scoring else values


def _group_in(values: Any, key: str) -> dict[str, Any]:
    """Empty if it is malformed, which validation reports later."""
    group = values.get(key) if isinstance(values, Mapping) else None
    return dict(group) if isinstance(group, Mapping) else {}
