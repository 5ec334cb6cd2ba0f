"""What a study is to the rest of paddock: a plan of steps, and an account of their results."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from paddock.config.factories import resolve
from paddock.errors import InputError, suggestion
from paddock.store.plans import Plan
from paddock.studies.presentation import Presentation, Results, list_metrics


class Score(NamedTuple):
    """The metric by which runs are compared."""

    metric: str
    lower_is_better: bool = False
    caveat: str = ""
    """What a reader must know before comparing runs by it."""


@dataclass(frozen=True)
class Study:
    title: str
    plan: Callable[[Path, dict[str, Any]], Plan]
    """Takes the folder for the experiment's steps, and its composed settings."""
    score: Score | None = None
    present: Callable[[Results], Presentation] = list_metrics
    curve: tuple[str, str] | None = None
    """The columns of its `training.csv` that a sweep plots, as x and y."""
    player: str | None = None
    """The `module:function` behind `paddock play`."""


def find_study(name: str, built_in: Mapping[str, Study]) -> Study:
    """`name` may also be the user's `module:name`."""
    if ":" in name:
        if not isinstance(study := resolve(name), Study):
            raise InputError(f"Setting 'study': {name} is not a paddock.Study.")
        return study
    if name not in built_in:
        raise InputError(
            f"Setting 'study' is '{name}'. {suggestion(name, built_in)} "
            "An experiment usually takes it from another, with `defaults: [PPO_000]`."
        )
    return built_in[name]
