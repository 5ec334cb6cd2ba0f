"""A sweep: an experiment that stands for one run per seed and combination of settings."""

import itertools
import json
import math
import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, NamedTuple

from pydantic import BeforeValidator, Field, NonNegativeInt, field_validator

from paddock.config.overrides import as_typed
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


class SweepSettings(Settings):
    seeds: tuple[NonNegativeInt, ...] = ()
    """None: only the experiment's own."""
    vary: Annotated[
        dict[str, Annotated[tuple[Any, ...], Field(min_length=1)]], BeforeValidator(_by_dotted_key)
    ] = Field(default_factory=dict)
    """The values of each setting. Every combination is run with every seed."""
    metric: str | None = None
    """Of `metrics.json`. Unset: the study's score."""
    lower_is_better: bool | None = None
    """Unset: as for the study's score if that is the metric, and otherwise false."""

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
            group = key.partition(".")[0]
            if not re.fullmatch(r"\w+(\.\w+)*", key, re.ASCII):
                raise ValueError(f"'{key}' is not a setting's key, as algo.learning_rate is.")
            if group == "seed":
                raise ValueError("list the seeds under sweep.seeds.")
            if group in ("site", "study", SWEEP):
                raise ValueError(f"'{key}' cannot be varied: runs share their {group}.")
            if len(set(map(label_of, values))) < len(values):
                raise ValueError(f"a value of '{key}' is listed twice.")
        return vary


class _WithSweep(Settings):
    """So that a message names a key in full."""

    sweep: SweepSettings


def read_sweep(given: Any) -> SweepSettings:
    return _WithSweep.parse({SWEEP: given}).sweep


class Run(NamedTuple):
    name: str
    seed: int
    values: dict[str, Any]

    @property
    def overrides(self) -> str:
        varied = (f"{key}={as_typed(value)}" for key, value in self.values.items())
        return " ".join([*varied, f"seed={self.seed}"])


class SweepOfRuns(ExperimentSettings):
    """What a sweep publishes as its settings."""

    sweep: SweepSettings
    of_study: str
    runs: tuple[Run, ...]


def runs_of(name: str, sweep: SweepSettings, own_seed: int) -> Iterator[Run]:
    """A run's name depends on nothing but its own values, so that adding others keeps it."""
    seeds = sweep.seeds or (own_seed,)
    if (count := len(seeds) * math.prod(map(len, sweep.vary.values()))) > MOST_RUNS:
        raise InputError(f"Setting 'sweep' gives {count:,} runs. The limit is {MOST_RUNS}.")
    for *combination, seed in itertools.product(*sweep.vary.values(), seeds):
        values = dict(zip(sweep.vary, combination, strict=True))
        parts = [f"{key}-{_in_a_name(values[key])}" for key in sorted(values)]
        if len(SEPARATOR.join([name, *parts])) > _LONGEST_NAME:
            parts = [hash_json(values)[:10]]
        yield Run(SEPARATOR.join([name, *parts, f"seed-{seed}"]), seed, values)


def label_of(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _in_a_name(value: Any) -> str:
    """Where that cannot hold the value as it is, a hash tells it from others."""
    label = label_of(value)
    safe = "_".join(re.findall(r"[\w.+-]+", label, re.ASCII))[:_LONGEST_VALUE]
    return safe if safe == label else f"{safe}-{hash_json(value)[:6]}"
