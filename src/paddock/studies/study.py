"""What a study is to the rest of paddock: a plan of steps, and an account of their results."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from paddock.config.factories import resolve
from paddock.config.settings import ExperimentSettings, SiteSettings
from paddock.errors import InputError, suggestion
from paddock.store.needs import Needs
from paddock.store.steps import Step
from paddock.studies.presentation import Presentation, Results, list_metrics


@dataclass(frozen=True)
class Plan:
    """A study's answer to "what does this experiment need?"."""

    settings: ExperimentSettings
    shared: list[Step]
    """Steps that other experiments may use too."""
    own: list[Step]
    """The experiment's own steps, in order. Their files and metrics are published."""
    members: Mapping[str, "Plan"] = field(default_factory=dict)
    """A sweep or a suite has no steps, but other experiments."""

    @property
    def all_steps(self) -> list[Step]:
        """Its own, and those of its members."""
        return [*self.own, *(step for each in self.members.values() for step in each.all_steps)]


class Planner:
    """Gathers an experiment's own steps. One that is asked for twice runs once."""

    def __init__(self, steps_folder: Path, site: SiteSettings) -> None:
        self.steps_folder, self._plain_site = steps_folder, site.plain()
        self._own: dict[Path, Step] = {}

    @property
    def own(self) -> list[Step]:
        return list(self._own.values())

    def add(
        self,
        kind: str,
        settings: Mapping[str, Any],
        needs: Needs,
        context: Mapping[str, Any] = {},
        **inputs: Any,
    ) -> Step:
        """`inputs` are the step's `files` and `after`."""
        context = {"site": self._plain_site, **needs.as_context(), **context}
        step = Step.plan(self.steps_folder / kind, settings, context=context, **inputs)
        return self._own.setdefault(step.folder, step)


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
