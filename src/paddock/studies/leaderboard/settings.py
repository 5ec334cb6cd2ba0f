"""The leaderboard study's settings."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from paddock.config.settings import ContainerSettings, ExperimentSettings
from paddock.config.validation import Settings, UserPath

_Name = Annotated[str, Field(pattern=r"^[A-Za-z_]\w*$")]
_Text = Annotated[str, Field(coerce_numbers_to_str=True, pattern=r"^[^\x00]*$")]


class EvaluatorSettings(Settings):
    folder: UserPath | None = None
    """It holds `leaderboard/` and `scenario_runner/`, and is where the evaluator works."""
    script: UserPath = Path("leaderboard/leaderboard/leaderboard_evaluator.py")
    scenario_runner: UserPath = Path("scenario_runner")
    python_path: tuple[UserPath, ...] = Field(default=(), max_length=100)
    """Further folders to import from. These and the two above are relative to `folder`."""
    python: UserPath | None = None
    """That of the evaluator's own environment. Unset: `venv/bin/python` in `folder`."""
    container: ContainerSettings | None = None
    """With it, `container.python` runs the evaluator."""
    variables: dict[_Name, _Text] = Field(default_factory=dict, max_length=1000)
    """In these, {output} is a folder of the route's own."""
    timeout_s: float = Field(default=300.0, ge=1, le=86_400)
    """The evaluator's `--timeout`. An agent that takes longer for a step has crashed."""


class AgentSettings(Settings):
    file: UserPath | None = None
    """A leaderboard agent."""
    model: UserPath | None = None
    """A driving experiment's name or a `.pth` file, which is exported as the agent."""
    config: _Text = ""
    """The evaluator's `--agent-config`. A `+` may join several paths."""
    track: Literal["SENSORS", "MAP", "SENSORS_QUALIFIER", "MAP_QUALIFIER"] = "SENSORS"
    gpu: bool | None = None
    """Whether the server renders, on a GPU that the agent shares. Unset: only for a `file`."""

    @model_validator(mode="after")
    def _one_agent(self) -> Self:
        if self.file and self.model:
            raise ValueError("give either file or model, and set the other to null.")
        return self


class RouteSelection(Settings):
    file: UserPath | None = None
    """In the leaderboard 2.0's format, or a folder of such files."""
    ids: tuple[_Text, ...] | None = Field(default=None, min_length=1)
    """Unset: all of them."""


class JobSettings(Settings):
    """What to ask the scheduler for, for one route with its server."""

    cores: PositiveInt = 2
    memory_mb: PositiveFloat = 16_000
    minutes: PositiveFloat = 240


class LeaderboardSettings(ExperimentSettings):
    evaluator: EvaluatorSettings = EvaluatorSettings()
    agent: AgentSettings = AgentSettings()
    routes: RouteSelection = RouteSelection()
    repetitions: int = Field(default=1, ge=1, le=1000)
    job: JobSettings = JobSettings()
