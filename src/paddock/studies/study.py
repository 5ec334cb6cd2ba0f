"""What a study is to the rest of paddock: a plan of steps, and an account of their results."""

import difflib
import fnmatch
from collections.abc import Callable, Mapping, Sequence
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


class Metrics(NamedTuple):
    """All that a study can write in `metrics.json`. A `*` stands for any text."""

    higher_is_better: Sequence[str] = ()
    lower_is_better: Sequence[str] = ()
    others: Sequence[str] = ()
    usual: Sequence[str] = ()
    """Those that a sweep's tables show beside the score."""

    def require(self, key: str, name: str) -> None:
        patterns = [*self.higher_is_better, *self.lower_is_better, *self.others]
        names = [each for each in patterns if "*" not in each]
        alike = [each for each in names if abs(len(each) - len(name)) < 2]
        is_misspelt = difflib.get_close_matches(name, alike, cutoff=0.85)
        if name not in names and (is_misspelt or not _matches(name, patterns)):
            raise InputError(
                f"Setting '{key}': the runs have no metric '{name}'. {suggestion(name, patterns)}"
            )

    def is_lower_better(self, name: str) -> bool | None:
        if _matches(name, self.lower_is_better):
            return True
        return False if _matches(name, self.higher_is_better) else None


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatch.fnmatchcase(name, each) for each in patterns)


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
    metrics: Metrics | None = None
    """With them, a sweep refuses a wrong metric before its runs."""
    test_keys: Sequence[str] = ("evaluation",)
    """The settings and groups that decide what is tested. Scores across them are not ranked."""
    episode_scores: Callable[[Results], Sequence[float]] | None = None
    """Each test episode's share of the score. A sweep picks its best arm on half of them."""

    def score_by(self, metric: str | None, lower_is_better: bool | None = None) -> Score:
        """Its own score, unless another `metric` or direction is given."""
        score = self.score if self.score and metric in (None, self.score.metric) else None
        if not score:
            assert metric
            score = Score(metric, bool(self.metrics and self.metrics.is_lower_better(metric)))
        return score if lower_is_better is None else score._replace(lower_is_better=lower_is_better)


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
