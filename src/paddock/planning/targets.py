"""From a target's name to its plan: of an experiment, a sweep, one of its runs, or a suite."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from paddock.config.overrides import site_overrides, split_overrides
from paddock.config.settings import ExperimentSettings
from paddock.config.suites import DEFAULT_SUITE, PAPER, SUITE, SuiteOfExperiments, read_suite
from paddock.config.sweeps import SEPARATOR, SWEEP, Run, SweepOfRuns, read_sweep, runs_of
from paddock.errors import InputError, blaming, suggestion
from paddock.planning.learners import compose_for_learner, without_others_settings
from paddock.store.builds import LINKS
from paddock.store.hashing import hashing_once
from paddock.store.plans import Plan
from paddock.store.sources import MODEL_FILE, experiments_named_by
from paddock.store.steps import HOMES, RESULTS, Step
from paddock.studies.study import Study, find_study

Studies = Mapping[str, Study]
CONFIG_KEYS = ("hydra", SUITE)
_CONFIG = Path("config")
_TAKEN = (PAPER, *HOMES)
_LONGEST_CHAIN = 100


class Choices(NamedTuple):
    """What Snakemake's `--config` holds."""

    overrides: str = ""
    suite: str = DEFAULT_SUITE


def choices_from(config: Mapping[str, Any], arguments: Sequence[str] = ()) -> Choices:
    """Overrides come from its `arguments` as typed, as it strips a closing quote from `config`."""
    if stray := [f"{key}={value}" for key, value in config.items() if key not in CONFIG_KEYS]:
        raise InputError(
            f'Settings go inside one value: --config hydra="{" ".join(stray)}". '
            "The other keys are `suite`, and those of a `configfile:` in the Snakefile."
        )
    typed = [each.removeprefix("hydra=") for each in arguments if each.startswith("hydra=")]
    overrides = " ".join(typed) or str(config.get("hydra") or "")
    return Choices(overrides, str(config.get(SUITE, DEFAULT_SUITE)))


def plan_target(name: str, choices: Choices, studies: Studies) -> Plan:
    """Of `results/NAME/done`."""
    if name != PAPER:
        return plan_experiment(name, choices.overrides, studies)
    members = {}
    for each in read_suite(choices.suite):
        with blaming(f"In {each}, of {_CONFIG}/{SUITE}/{choices.suite}.yaml"):
            members[each] = plan_experiment(each, choices.overrides, studies)
    site = next(iter(members.values())).settings.site
    settings = SuiteOfExperiments(
        study=SUITE, site=site, suite=choices.suite, experiments=tuple(members)
    )
    return Plan(settings, [], [], members)


def experiment_names() -> list[str]:
    return [PAPER, *sorted(path.stem for path in _CONFIG.glob("experiment/*.yaml"))]


def plan_experiment(name: str, overrides: str, studies: Studies) -> Plan:
    """Validate experiment `name` and work out its steps. Nothing is written."""
    with hashing_once():
        plan = _plan_alone(name, overrides, studies)
        return _Sources(" ".join(site_overrides(overrides)), studies).add_to(plan, chain=())


class _Sources:
    """Plans the experiments whose models others take. They get only the overrides of the site."""

    def __init__(self, overrides: str, studies: Studies) -> None:
        self._overrides, self._studies, self._plans = overrides, studies, dict[str, Plan]()

    def add_to(self, plan: Plan, chain: tuple[str, ...]) -> Plan:
        names = [name for step in plan.own for name in experiments_named_by(step).values()]
        return replace(
            plan,
            members={name: self.add_to(each, chain) for name, each in plan.members.items()},
            sources={name: self._plan(name, chain) for name in names},
        )

    def _plan(self, name: str, chain: tuple[str, ...]) -> Plan:
        if name in chain or len(chain) >= _LONGEST_CHAIN:
            raise InputError(
                f"Each of these takes its model from the next: {', '.join([*chain, name])}. Break "
                f"the circle. A chain may have {_LONGEST_CHAIN} experiments."
            )
        if name not in self._plans:
            with blaming(f"In {name}, whose model is needed"):
                plan = _plan_alone(name, self._overrides, self._studies)
            if plan.members:
                raise InputError(
                    f"{name} has no model of its own. Name one of its runs, such as "
                    f"{next(iter(plan.members))}."
                )
            if not step_with_model(plan):
                raise InputError(f"{name} makes no {MODEL_FILE}. Name an experiment that trains.")
            self._plans[name] = self.add_to(plan, (*chain, name))
        return self._plans[name]


def step_with_model(plan: Plan) -> Step | None:
    found = (step for step in plan.own if MODEL_FILE in step.outputs and not step.is_intermediate)
    return next(found, None)


def _plan_alone(name: str, overrides: str, studies: Studies) -> Plan:
    if name in _TAKEN:
        raise InputError(f"{RESULTS / name} is paddock's own. Give the experiment another name.")
    has_file = (_CONFIG / "experiment" / f"{name}.yaml").is_file()
    source = name if has_file else name.partition(SEPARATOR)[0]
    composed = compose_for_learner(_CONFIG, source, overrides)
    if composed.get(SWEEP) is None and name == source:
        return _plan_steps(name, composed, studies)

    if composed.get(SWEEP) is None:
        raise InputError(f"{source} has no `sweep`, and so no run {name}.")
    sweep = read_sweep(composed[SWEEP])
    set_by_sweep = {*sweep.vary, *["seed"] * bool(sweep.seeds)}
    for key in (each.lstrip("+").partition("=")[0] for each in split_overrides(overrides)):
        if key in set_by_sweep:
            raise InputError(
                f"Override '{key}' would have no effect, as {source} sweeps it. Change the list, "
                "as in sweep.seeds=[0,1]."
            )
    runs = {run.name: run for run in runs_of(source, sweep, composed.get("seed", 0))}
    if name != source:
        if name not in runs:
            raise InputError(f"{source} has no run {name}. {suggestion(name, runs)}")
        return _plan_runs(source, runs, [name], overrides, studies)[name]

    members = _plan_runs(source, runs, list(runs), overrides, studies)
    _require_seeds_to_matter(members)
    first = next(iter(members.values())).settings
    if not (sweep.metric or find_study(first.study, studies).score):
        raise InputError("Setting 'sweep.metric' is missing. Name one of the runs' metrics.")
    settings = SweepOfRuns(
        study=SWEEP, site=first.site, sweep=sweep, of_study=first.study, runs=tuple(runs.values())
    )
    return Plan(settings, [], [], members)


def _require_seeds_to_matter(runs: Mapping[str, Plan]) -> None:
    """Copies of one result would give an interval of no width."""
    seen: dict[tuple[str, ...], str] = {}
    for name, plan in runs.items():
        work = name.rpartition(SEPARATOR)[0], *(step.folder.name for step in plan.own)
        if (twin := seen.setdefault(work, name)) != name:
            raise InputError(
                f"Setting 'sweep.seeds': {twin} and {name} would be the same, as none of their "
                "steps reads `seed`. To score a model on other episodes, vary evaluation.seed."
            )


def _plan_runs(
    source: str, runs: Mapping[str, Run], wanted: list[str], overrides: str, studies: Studies
) -> dict[str, Plan]:
    @functools.cache
    def composed(name: str) -> dict[str, Any]:
        with blaming(f"In run {name}"):
            return compose_for_learner(_CONFIG, source, f"{overrides} {runs[name].overrides}")

    by_learner = {str([e.values.get("algo"), e.values.get("algo.name")]): e for e in runs.values()}
    rivals, plans = [composed(run.name) for run in by_learner.values()], {}
    for name in wanted:
        own = without_others_settings(composed(name), rivals)
        with blaming(f"In run {name}"):
            plans[name] = _plan_steps(name, own, studies)
    return plans


def _plan_steps(name: str, composed: dict[str, Any], studies: Studies) -> Plan:
    composed.pop(SWEEP, None)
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
