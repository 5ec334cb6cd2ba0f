"""How a study says which steps an experiment needs."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic

from pydantic import BaseModel

from paddock.config.settings import ExperimentSettings, SiteSettings
from paddock.store.needs import Needs
from paddock.store.steps import STORE, Details, Milestone, Step


@dataclass(frozen=True)
class Kind(Generic[Details]):
    """A kind of step. The rule of the same name runs its function, from `workflow/scripts/`."""

    name: str
    inputs: tuple[str, ...] = ()
    """The roles in which it takes earlier steps."""
    outputs: tuple[str, ...] = ()
    """Files that every such step makes. A part such as `_{round}` is filled in from its settings,
    and is left out of the name that the rule declares, as a folder is."""
    details: type[Details] | None = None
    """What it needs to know besides its settings, and which cannot change its result."""

    def fields(
        self, settings: Mapping[str, Any], after: Mapping[str, Any], details: Details | None
    ) -> dict[str, Any]:
        """The fields of a `Step` that follow from its kind."""
        if set(after) - set(self.inputs) or not isinstance(details, self.details or type(None)):
            raise TypeError(f"{self} does not take the roles {list(after)} and {details!r}.")
        return {
            "kind": self.name,
            "outputs": {_as_declared(e): e.format_map(settings) for e in self.outputs},
            "details": details.model_dump(mode="json") if isinstance(details, BaseModel) else {},
        }


def _as_declared(output: str) -> str:
    return re.sub(r".*/|_\{\w+\}", "", output)


@dataclass(frozen=True)
class Plan:
    """A study's answer to "what does this experiment need?"."""

    settings: ExperimentSettings
    shared: list[Step]
    """Steps that it rests on and does not publish, such as routes."""
    own: list[Step]
    """In order. Their files and metrics are published."""
    members: Mapping[str, "Plan"] = field(default_factory=dict)
    """A sweep or a suite has no steps, but other experiments."""
    sources: Mapping[str, "Plan"] = field(default_factory=dict)
    """The experiments whose models it takes, as their files describe them."""

    @property
    def all_steps(self) -> list[Step]:
        """Its own and those of its members, each once."""
        steps = [*self.own, *(step for each in self.members.values() for step in each.all_steps)]
        return list({step.folder: step for step in steps}.values())


class Planner:
    """Gathers an experiment's steps. One that is asked for twice runs once."""

    def __init__(self, steps_folder: Path, site: SiteSettings) -> None:
        self.steps_folder, self.site = steps_folder, site
        self.store = steps_folder.parent.parent / STORE.name
        self._own: dict[Path, Step] = {}

    @property
    def own(self) -> list[Step]:
        return list(self._own.values())

    def add(
        self,
        kind: Kind[Details] | str,
        settings: Mapping[str, Any],
        needs: Needs,
        details: Details | None = None,
        *,
        files: Mapping[str, Sequence[Path]] = {},
        after: Mapping[str, Sequence[Step]] = {},
        wait_for: Sequence[Step] = (),
        label: str | None = None,
        is_intermediate: bool = False,
        milestone: Milestone | None = None,
        **fields: Any,
    ) -> Step:
        """A plain name as `kind` takes any roles. `Step` explains the other arguments."""
        typed: Kind[Details] = Kind(kind, tuple(after)) if isinstance(kind, str) else kind
        step = Step.plan(
            self.store / typed.name,
            settings,
            files=files,
            after=after,
            experiment_folder=self.steps_folder.parent,
            site=self.site,
            needs=needs,
            wait_for=tuple(each.folder for each in wait_for),
            label=label,
            is_intermediate=is_intermediate,
            milestone=milestone,
            **typed.fields(settings, after, details),
            **fields,
        )
        return self._own.setdefault(step.folder, step)
