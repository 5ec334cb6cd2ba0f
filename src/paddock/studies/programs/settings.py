"""Groups of commands. Their texts may hold placeholders, which `layout.py` lists."""

import re
from typing import Annotated, Any, Self

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    field_validator,
    model_validator,
)

from paddock.config.settings import ContainerSettings, ExperimentSettings
from paddock.config.validation import Settings, UserPath
from paddock.driving.settings import RouteSettings
from paddock.errors import suggestion


def _text(value: Any) -> str:
    if isinstance(value, bool):
        raise ValueError(f"YAML has read a word as {value}. Put it in quotes, to keep it as typed.")
    if not isinstance(value, str | int | float):
        raise ValueError(
            f"{value!r} is not a word. Put it in quotes, as YAML reads {{x}} as a mapping."
        )
    if "\0" in (text := str(value)):
        raise ValueError("a word cannot hold a null character.")
    return text


def _text_or_list(value: Any) -> str | tuple[str, ...]:
    return tuple(map(_text, value)) if isinstance(value, list | tuple) else _text(value)


Name = Annotated[str, Field(pattern=r"^[A-Za-z_]\w{0,39}$")]
Text = Annotated[str, BeforeValidator(_text)]
Words = Annotated[str | tuple[str, ...], BeforeValidator(_text_or_list)]


class Probe(Settings):
    """A copy is ready when all that are given hold."""

    port: Name | None = None
    """One of its `ports` takes a connection."""
    log: str | None = None
    """This regular expression is found in what it has printed since its start."""
    file: Text | None = None
    """It has written this file since its start."""

    @field_validator("log")
    @classmethod
    def _compiles(cls, pattern: str | None) -> str | None:
        try:
            re.compile(pattern or "")
        except re.error as error:
            raise ValueError(f"this is no regular expression: {error}.") from None
        return pattern


class HeartbeatSettings(Settings):
    within_s: float = Field(ge=1)
    files: tuple[Text, ...] = ()
    """Patterns. Unset: the copy's log."""


class _HasEnvironment(Settings):
    conda: str | None = None
    """An environment's name or folder."""
    venv: UserPath | None = None

    @model_validator(mode="after")
    def _one_environment(self) -> Self:
        if self.conda and self.venv:
            raise ValueError("give either conda or venv, not both.")
        return self


class Group(_HasEnvironment):
    command: tuple[Words, ...] = Field(min_length=1, max_length=10_000)
    count: Text = "1"
    """Copies on each node: a number, or a product such as "{ranks} * 2"."""
    ports: tuple[Name, ...] = Field(default=(), max_length=100)
    """Each copy gets a block of neighbouring ports, with these names."""
    gpus: Text = "0"
    """For each copy."""
    folder: Text | None = None
    variables: dict[Name, Text] = Field(default_factory=dict)
    """In these, {inherited} is the value that the variable had."""
    container: ContainerSettings | None = None
    after: tuple[Name, ...] = ()
    """Earlier groups. A copy waits for its counterpart, or for all if the counts differ."""
    waits_for_all: bool = False
    """Of the groups that it starts `after`, even if the counts are the same."""
    once: bool = False
    """It runs to its end, and those that start after it wait for that."""
    together: Text | None = None
    """Copies for which this comes out the same are restarted together."""
    ready: Probe = Probe()
    heartbeat: HeartbeatSettings | None = None
    start_interval_s: NonNegativeFloat = 0.0
    cores: PositiveFloat = 1.0
    memory_mb: PositiveFloat = 2000.0
    """What to ask SLURM for, for each copy."""
    memory_cap_mb: PositiveFloat | None = None

    @model_validator(mode="after")
    def _probes_its_own_port(self) -> Self:
        if self.ready.port and self.ready.port not in self.ports:
            raise ValueError(
                f"ready.port is not among its ports. {suggestion(self.ready.port, self.ports)}"
            )
        return self


class CheckpointSettings(Settings):
    files: tuple[Text, ...] = ()
    """Those that make up one checkpoint, each with {number} in its name."""
    none: Text | None = None
    """The word for {checkpoint} while there is none. Unset: no word."""

    @field_validator("files")
    @classmethod
    def _numbered(cls, files: tuple[str, ...]) -> tuple[str, ...]:
        if not all(
            each.count("{number}") == 1 and "{number}" in each.split("/")[-1] for each in files
        ):
            raise ValueError("each needs {number} once, in its name and not in its folder.")
        return files


class RouteFileSettings(RouteSettings):
    towns: tuple[str, ...] = ()
    """Ranks take them in turn, and each the next file of its town."""


class ProgramsSettings(_HasEnvironment, ExperimentSettings):
    """`conda` and `venv` are for the groups that have no environment or container of their own."""

    groups: dict[Name, Group] = Field(min_length=1, max_length=100)
    until: Name
    """The group whose end, with status 0, is the experiment's."""
    values: dict[Name, Words | None] = Field(default_factory=dict, max_length=1000)
    paths: dict[Name, UserPath | None] = Field(default_factory=dict, max_length=1000)
    """Values that must exist. They are made absolute, and mounted in containers."""
    requires: tuple[Text, ...] = ()
    """Further files that must exist."""
    inputs: tuple[Text, ...] = ()  # type: ignore[assignment]
    """As in any experiment, but they may have placeholders."""
    routes: RouteFileSettings = RouteFileSettings()
    checkpoints: CheckpointSettings = CheckpointSettings()
    output_folder: UserPath | None = None
    """Unset: one in the step's folder, so that other settings start afresh."""
    publish: tuple[Text, ...] = ()
    """Patterns of files for `results/NAME/`."""
    metrics: Text | None = None
    """A JSON file of numbers."""
    minutes: PositiveFloat = 24 * 60
    """What to ask SLURM for."""

    @model_validator(mode="after")
    def _groups_exist(self) -> Self:
        names = list(self.groups)
        if self.until not in names:
            raise ValueError(f"until names no group. {suggestion(self.until, names)}")
        for place, (name, group) in enumerate(self.groups.items()):
            for other in set(group.after) - set(names[:place]):
                raise ValueError(
                    f"groups.{name}.after can name only groups that are listed before it. "
                    f"{suggestion(other, names[:place])}"
                )
            if (
                self.site.nodes > 1
                and name not in self.lockstep_groups
                and set(group.after) & self.lockstep_groups
            ):
                raise ValueError(
                    f"on several nodes, groups.{name} can start after {self.until}'s team only if "
                    "it restarts with it. Give both the same `together`."
                )
        return self

    @property
    def lockstep_groups(self) -> set[str]:
        """The groups that restart together on all nodes."""
        label = self.groups[self.until].together
        return {
            self.until,
            *(n for n, each in self.groups.items() if label and each.together == label),
        }
