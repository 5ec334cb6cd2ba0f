"""How many environments run, and how they are cut into chunks."""

from typing import Any, Literal, Self

from pydantic import (
    Field,
    JsonValue,
    NonNegativeInt,
    PositiveInt,
    field_validator,
    model_validator,
)

from paddock.config.validation import Settings

# Without any limit, a policy that stands still would make an evaluation last for ever.
FALLBACK_STEPS = 10_000
VELOCITIES = {
    "Acrobot": (4, 5),
    "CartPole": (1, 3),
    "LunarLander": (2, 3, 5),
    "LunarLanderContinuous": (2, 3, 5),
    "MountainCar": (1,),
    "MountainCarContinuous": (1,),
    "Pendulum": (2,),
}


class PoolSettings(Settings):
    envs: int = Field(default=256, ge=1, le=65_536)
    """Environments that step together."""
    chunk_size: int = Field(default=64, ge=1)
    """Environments per chunk. Workers take whole chunks, so their number changes no result."""

    @property
    def chunks(self) -> int:
        return self.envs // self.chunk_size

    @model_validator(mode="after")
    def _whole_chunks(self) -> Self:
        if self.envs % self.chunk_size:
            raise ValueError(
                f"envs ({self.envs}) must be a multiple of chunk_size ({self.chunk_size})."
            )
        return self


class EnvSettings(Settings):
    """One Gymnasium environment."""

    id: str = Field(pattern=r"^(\w+(\.\w+)*:)?[^:\s]+$")
    """A registered id, `module:Id-v0` if that module registers it, or `module:factory`."""
    arguments: dict[str, JsonValue] = Field(default_factory=dict)
    max_episode_steps: PositiveInt | None = None
    """Unset: the environment's own limit, or else 10,000."""
    observe: tuple[str, ...] = ()
    """The entries of a Dict observation that the policy gets. Unset: all."""
    own_process: bool = False
    """Run each instance in a process of its own."""
    action_masks: bool = True
    """Heed `info["action_mask"]`, if the environment gives one."""
    hide: Literal["velocities"] | tuple[NonNegativeInt, ...] = ()
    """Entries of the flattened observation that the policy sees as zero."""

    @field_validator("hide", mode="wrap")
    @classmethod
    def _one_message(cls, value: Any, validate: Any) -> Any:
        try:
            return validate(value)
        except ValueError:
            raise ValueError(f"give `velocities` or indices such as [1, 3], not {value}.") from None

    @property
    def hidden(self) -> tuple[int, ...]:
        return VELOCITIES[self._family] if self.hide == "velocities" else self.hide

    @property
    def _family(self) -> str:
        return self.id.partition("-v")[0]

    @model_validator(mode="after")
    def _velocities_are_known(self) -> Self:
        if self.hide == "velocities" and self._family not in VELOCITIES:
            raise ValueError(
                f"paddock knows the velocities of {', '.join(VELOCITIES)}, but not of {self.id}. "
                "List their indices in env.hide, or hide none with env.hide=[]."
            )
        return self


class ChunkSpec(Settings):
    """A recipe for one chunk that can be sent to another process."""

    factory: str
    """`module:function`, returning a `paddock.envs.chunks.Chunk`."""
    arguments: dict[str, Any]
    server: str | None = None
    """For `runtime.supervised.add_server`. Such a chunk gets a process of its own."""
    carries_state: bool = False
    """Whether it may keep something past `reset` and `restore`, so that those need a new one."""
