"""Plan one experiment's steps, or the runs that a sweep stands for."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from paddock.config.overrides import split_overrides
from paddock.config.settings import ExperimentSettings
from paddock.config.sweeps import (
    SEPARATOR,
    SWEEP,
    Run,
    SweepOfRuns,
    SweepSettings,
    read_sweep,
    runs_of,
)
from paddock.errors import InputError, blaming, suggestion
from paddock.planning.arms import arm_and_task, baseline_among, task_keys
from paddock.planning.claims import require_testable
from paddock.planning.learners import compose_for_learner, without_others_settings
from paddock.planning.search import FinishedSteps, Search
from paddock.store.builds import LINKS
from paddock.store.plans import Plan
from paddock.store.steps import RESULTS
from paddock.studies.study import Study, find_study

Studies = Mapping[str, Study]
CONFIG = Path("config")


def plan_steps(name: str, composed: dict[str, Any], studies: Studies) -> Plan:
    composed = {key: value for key, value in composed.items() if key != SWEEP}
    study = find_study(str(composed.get("study", "")), studies)
    plan = study.plan(RESULTS / name / LINKS, composed)
    # A study may have a setting of this name with a meaning of its own.
    declared, usual = (
        each.model_fields["inputs"] for each in (type(plan.settings), ExperimentSettings)
    )
    if declared.annotation != usual.annotation or not (inputs := plan.settings.inputs):
        return plan
    shared = [step if step.has_job else replace(step, inputs=inputs) for step in plan.shared]
    return replace(plan, shared=shared, own=[replace(step, inputs=inputs) for step in plan.own])


class SweepPlanner:
    def __init__(
        self, name: str, composed: dict[str, Any], overrides: str, studies: Studies
    ) -> None:
        self._name, self._composed, self._overrides, self._studies = (
            name,
            composed,
            overrides,
            studies,
        )
        self._sweep = sweep = read_sweep(composed[SWEEP])
        self._study = find_study(str(composed.get("study", "")), studies)
        self._compose = functools.cache(functools.partial(compose_for_learner, CONFIG, name))
        set_by_sweep = {*sweep.vary, *["seed"] * bool(sweep.seeds and not sweep.search)}
        set_by_sweep |= sweep.search.space.keys() if sweep.search else set()
        for key in (each.lstrip("+").partition("=")[0] for each in split_overrides(overrides)):
            if key in set_by_sweep:
                raise InputError(
                    f"Override '{key}' would have no effect, as {name} sweeps it. Change the list, "
                    "as in sweep.seeds=[0,1]."
                )
        _require_metrics(sweep, self._study)

    def plan(self, wanted: str, finished_steps: FinishedSteps) -> Plan:
        """Of the whole sweep if `wanted` is its name, and otherwise of that run."""
        if self._sweep.search:
            base = plan_steps(self._name, self._composed, self._studies)
            plan_run = functools.partial(self._plan_run, rivals=self._learners_searched())
            whole = Search(self._name, self._sweep, self._study, base, plan_run).plan(
                finished_steps
            )
            self._require_run(wanted, whole.members)
            return whole.members.get(wanted, whole)

        own_seed = self._composed.get("seed", 0)
        runs = {run.name: run for run in runs_of(self._name, self._sweep, own_seed)}
        self._require_run(wanted, runs)
        rivals = {str([e.values.get("algo"), e.values.get("algo.name")]): e for e in runs.values()}
        plan_run = functools.partial(self._plan_run, rivals=list(rivals.values()))
        if wanted != self._name:
            return plan_run(runs[wanted])
        members = {name: plan_run(run) for name, run in runs.items()}
        _require_seeds_to_matter(members)
        return Plan(self._settings(list(runs.values()), members), [], [], members)

    def _settings(self, runs: list[Run], members: Mapping[str, Plan]) -> SweepOfRuns:
        sweep, first = self._sweep, members[runs[0].name].settings
        tasks = task_keys(sweep, self._study, [each.settings for each in members.values()])
        arms = dict.fromkeys(arm_and_task(run, sweep, tasks)[0] for run in runs)
        baseline_among(list(arms), sweep.baseline)
        planned = SweepOfRuns(
            study=SWEEP,
            site=first.site,
            sweep=sweep,
            of_study=first.study,
            runs=tuple(runs),
            task_keys=tasks,
        )
        require_testable(planned, self._study.score_by(sweep.metric).metric)
        return planned

    def _learners_searched(self) -> list[Run]:
        space = self._sweep.search.space if self._sweep.search else {}
        ranges = ((key, space[key]) for key in ("algo", "algo.name") if key in space)
        return [Run(self._name, 0, {key: e}) for key, each in ranges for e in each.choices or ()]

    def _require_run(self, wanted: str, names: Mapping[str, Any]) -> None:
        if wanted not in (self._name, *names):
            later = " A search has a run only once the trials before it have ended."
            raise InputError(
                f"{self._name} has no run {wanted}.{later * bool(self._sweep.search)} "
                f"{suggestion(wanted, names)}"
            )

    def _plan_run(self, run: Run, rivals: Sequence[Run]) -> Plan:
        def composed(each: Run) -> dict[str, Any]:
            with blaming(f"In run {each.name}"):
                return self._compose(f"{self._overrides} {each.overrides}")

        own = without_others_settings(composed(run), list(map(composed, rivals)))
        with blaming(f"In run {run.name}"):
            return plan_steps(run.name, own, self._studies)


def _require_metrics(sweep: SweepSettings, study: Study) -> None:
    if not (sweep.metric or study.score):
        raise InputError("Setting 'sweep.metric' is missing. Name one of the runs' metrics.")
    named = {each.name: "sweep.metrics" for each in sweep.metrics or ()}
    for name, claim in sweep.claims.items():
        named |= {e.metric: f"sweep.claims.{name}" for e in claim.quantities if e.metric}
    for name, key in (named | {sweep.metric: "sweep.metric"} if sweep.metric else named).items():
        if study.metrics:
            study.metrics.require(key, name)


def _require_seeds_to_matter(runs: Mapping[str, Plan]) -> None:
    """Copies of one result would pass for independent ones."""
    seen: dict[tuple[str, ...], str] = {}
    for name, plan in runs.items():
        work = name.rpartition(SEPARATOR)[0], *(step.folder.name for step in plan.own)
        if (twin := seen.setdefault(work, name)) != name:
            raise InputError(
                f"Setting 'sweep.seeds': {twin} and {name} would be the same, as none of their "
                "steps reads `seed`. To score a model on other episodes, vary evaluation.seed."
            )
