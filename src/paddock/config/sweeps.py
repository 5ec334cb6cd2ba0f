"""A sweep: an experiment that stands for one run per seed and combination of settings."""

import itertools
import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any, NamedTuple, Self

from pydantic import BeforeValidator, Field, NonNegativeInt, field_validator, model_validator

from paddock.config.claims import MOST_CLAIMS, Claim, Sentences
from paddock.config.overrides import as_typed
from paddock.config.search import SearchSettings, Trial
from paddock.config.settings import ExperimentSettings
from paddock.config.validation import Settings, flatten
from paddock.errors import InputError
from paddock.files import hash_json

SWEEP = "sweep"
SEPARATOR = "@"
"""In a run's name, as in `Rates@algo.learning_rate-0.001@seed-2`."""
# Snakemake holds a lock on each run, and a process may usually have 1,024 files open.
MOST_RUNS = 500
# A file's name has 255 bytes, and the SLURM plugin adds to the run's.
_LONGEST_NAME, _LONGEST_VALUE = 200, 24


def _by_dotted_key(vary: Any) -> Any:
    return flatten(vary) if isinstance(vary, Mapping) else vary


def _changes(arm: Any) -> Any:
    return {} if arm is None else _by_dotted_key(arm)


def _without_unset(claims: Any) -> Any:
    if not isinstance(claims, Mapping):
        return {} if claims is None else claims
    return {name: each for name, each in claims.items() if each is not None}


def _require_variable(key: str) -> None:
    if not re.fullmatch(r"\w+(\.\w+)*", key, re.ASCII):
        raise ValueError(f"'{key}' is not a setting's key, as algo.learning_rate is.")
    if (group := key.partition(".")[0]) == "seed":
        raise ValueError("list the seeds under sweep.seeds.")
    if group in ("site", "study", SWEEP):
        raise ValueError(f"'{key}' cannot be varied: runs share their {group}.")


class MetricSettings(Settings):
    name: str
    lower_is_better: bool | None = None
    """Unset: as the study says. If it does not know, none is marked as the best."""

    @model_validator(mode="before")
    @classmethod
    def _may_be_a_name(cls, given: Any) -> Any:
        return {"name": given} if isinstance(given, str) else given


class SweepSettings(Settings):
    seeds: tuple[NonNegativeInt, ...] = ()
    """None: only the experiment's own, or for a search's winner the three after that."""
    vary: Annotated[
        dict[str, Annotated[tuple[Any, ...], Field(min_length=1)]], BeforeValidator(_by_dotted_key)
    ] = Field(default_factory=dict)
    """The values of each setting. Every combination is run with every seed."""
    arms: dict[str, Annotated[dict[str, Any], BeforeValidator(_changes)]] = Field(
        default_factory=dict
    )
    """The changed settings of each method, by its name. Each is run with all of `vary`."""
    baseline: Any = None
    """The arm with which the others are compared: its name, or its values."""
    tasks: tuple[str, ...] | None = None
    """The keys of `vary` that change the test, and so make no arms. Unset: as the study says."""
    metric: str | None = None
    """Of `metrics.json`. Unset: the study's score."""
    lower_is_better: bool | None = None
    """Unset: as the study says of that metric, and otherwise false."""
    metrics: tuple[MetricSettings, ...] | None = None
    """Further ones for the tables. Unset: the study's usual."""
    labels: Annotated[dict[str, str], BeforeValidator(_by_dotted_key)] = Field(default_factory=dict)
    """How tables and plots name a key, a value or a metric."""
    search: SearchSettings | None = None
    claims: Annotated[dict[str, Claim], BeforeValidator(_without_unset)] = Field(
        default_factory=dict, max_length=MOST_CLAIMS
    )
    """By a short name. Setting one to null takes away one that is inherited."""
    differs: Sentences | None = None
    """How the set-up differs from the paper's, for all its claims."""

    @field_validator("seeds")
    @classmethod
    def _each_once(cls, seeds: tuple[int, ...]) -> tuple[int, ...]:
        if len(set(seeds)) < len(seeds):
            raise ValueError("a seed is listed twice. Its run would be the same, and count twice.")
        return seeds

    @field_validator("vary")
    @classmethod
    def _of_results(cls, vary: dict[str, tuple[Any, ...]]) -> dict[str, tuple[Any, ...]]:
        for key, values in vary.items():
            _require_variable(key)
            if len(set(map(label_of, values))) < len(values):
                raise ValueError(f"a value of '{key}' is listed twice.")
        return vary

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        for key in self.keys - self.vary.keys():
            _require_variable(key)
        for arm, changes in self.arms.items():
            for key in changes.keys() & self.vary.keys():
                raise ValueError(f"both the arm {arm} and `vary` set '{key}'. Take one out.")
        for key in set(self.tasks or ()) - self.vary.keys():
            raise ValueError(f"`tasks` has '{key}', which `vary` has not. Add it there.")
        if self.search and (self.vary or self.arms or self.baseline is not None):
            raise ValueError("a search has no vary, arms or baseline. Compare in another sweep.")
        if self.search and self.claims:
            raise ValueError("a search has no claims. Test its winner in another sweep.")
        return self

    @property
    def keys(self) -> set[str]:
        """Of all the settings that it changes, but for the seed."""
        searched = self.search.space if self.search else {}
        return {*self.vary, *searched, *(key for each in self.arms.values() for key in each)}


class _WithSweep(Settings):
    """So that a message names a key in full."""

    sweep: SweepSettings


def read_sweep(given: Any) -> SweepSettings:
    return _WithSweep.parse({SWEEP: given}).sweep


class Run(NamedTuple):
    name: str
    seed: int
    values: dict[str, Any]
    arm: str | None = None

    @property
    def overrides(self) -> str:
        """Interpolations in its values are resolved for this run."""
        varied = (f"{k}={as_typed(e, interpolates=True)}" for k, e in self.values.items())
        return " ".join([*varied, f"seed={self.seed}"])


class SweepOfRuns(ExperimentSettings):
    """What a sweep publishes as its settings."""

    sweep: SweepSettings
    of_study: str
    runs: tuple[Run, ...]
    """Of a search, those of the winner. There are none until its last trial has ended."""
    task_keys: tuple[str, ...] = ()
    trials: tuple[Trial, ...] = ()
    whole_keys: tuple[str, ...] = ()
    """Those of a search whose ranges are of whole numbers."""


def runs_of(name: str, sweep: SweepSettings, own_seed: int) -> Iterator[Run]:
    """A run's name depends on nothing but its own values, so that adding others keeps it."""
    seeds = sweep.seeds or (own_seed,)
    lists: list[Sequence[Any]] = [list(sweep.arms) or [None], *sweep.vary.values(), seeds]
    if (count := math.prod(map(len, lists))) > MOST_RUNS:
        raise InputError(f"Setting 'sweep' gives {count:,} runs. The limit is {MOST_RUNS}.")
    for arm, *combination, seed in itertools.product(*lists):
        values = dict(zip(sweep.vary, combination, strict=True))
        parts = [f"{key}-{_in_a_name(values[key])}" for key in sorted(values)]
        if len(SEPARATOR.join([name, *parts])) + 32 * (arm is not None) > _LONGEST_NAME:
            parts = [hash_json(values)[:10]]
        if arm is not None:
            parts, values = [_in_a_name(arm), *parts], sweep.arms[arm] | values
        yield Run(SEPARATOR.join([name, *parts, f"seed-{seed}"]), seed, values, arm)


def trial_name(search: str, number: int) -> str:
    return f"{search}{SEPARATOR}trial-{number:03d}"


def label_of(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _in_a_name(value: Any) -> str:
    """Where that cannot hold the value as it is, a hash tells it from others."""
    label = label_of(value)
    safe = "_".join(re.findall(r"[\w.+-]+", label, re.ASCII))[:_LONGEST_VALUE]
    return safe if safe == label else f"{safe}-{hash_json(value)[:6]}"
