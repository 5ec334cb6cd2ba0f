"""The settings of a search: a sweep whose values are chosen by the results so far."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BeforeValidator, Field, NonNegativeInt, model_validator

from paddock.config.validation import Settings

BEST_FILE = "best.yaml"


class Range(Settings):
    """Either `choices`, or numbers from `low` to `high`."""

    low: int | float | None = None
    high: int | float | None = None
    log: bool = False
    choices: Annotated[tuple[Any, ...], Field(min_length=2)] | None = None

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if self.choices:
            if self.low is not None or self.high is not None or self.log:
                raise ValueError("give either choices, or low and high.")
        elif self.low is None or self.high is None or self.low >= self.high:
            raise ValueError("give a low and a greater high, or a list of choices.")
        elif self.log and self.low <= 0:
            raise ValueError("with log, low must be above 0.")
        return self


def _ranges_by_dotted_key(space: Any, prefix: str = "") -> Any:
    """Keys may be nested, and a plain list is of choices."""
    if not isinstance(space, Mapping):
        return space
    found: dict[str, Any] = {}
    for key, value in space.items():
        if isinstance(value, Mapping) and value and not value.keys() & Range.model_fields.keys():
            found |= _ranges_by_dotted_key(value, f"{prefix}{key}.")
        else:
            found[f"{prefix}{key}"] = {"choices": value} if isinstance(value, list) else value
    return found


class SearchSettings(Settings):
    trials: int = Field(ge=1, le=400)
    space: Annotated[dict[str, Range], BeforeValidator(_ranges_by_dotted_key), Field(min_length=1)]
    sampler: Literal["tpe", "random"] = "tpe"
    seed: NonNegativeInt = 0
    """Of the sampler. The trials train with the experiment's own."""
    wave: int = Field(default=5, ge=1, le=400)
    """Trials that are chosen together, from the waves before them, and can run side by side."""
    pruning: Literal["quartile", "median", "none"] = "quartile"
    """What a trial must keep up with: the upper quartile of the best five, or their median."""
    prune_after: float = Field(default=0.2, ge=0, lt=1)
    """The share of its samples that every trial gets."""
    give_up: tuple[NonNegativeInt, ...] = ()
    """The numbers of trials that keep failing. They count as the worst."""


class Trial(NamedTuple):
    number: int
    values: dict[str, Any]
    state: Literal["unfinished", "complete", "pruned", "diverged", "invalid", "given up"]
    score: float | None = None
    """Its last. Only those of complete trials are compared."""
    curve: tuple[tuple[int, float], ...] = ()
    """Its validation scores, each with the samples that it had learnt from."""
    planned_samples: int = 0
    note: str = ""

    @property
    def samples(self) -> int:
        return self.curve[-1][0] if self.curve else 0
