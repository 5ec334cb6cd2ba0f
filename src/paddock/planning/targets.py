"""From a target's name to its plan: of an experiment, a sweep, one of its runs, or a suite."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from paddock.config.overrides import site_overrides
from paddock.config.suites import DEFAULT_SUITE, PAPER, SUITE, SuiteOfExperiments, read_suite
from paddock.config.sweeps import SEPARATOR, SWEEP
from paddock.errors import InputError, blaming
from paddock.planning.learners import compose_for_learner
from paddock.planning.placing import place
from paddock.planning.runs import CONFIG, Studies, SweepPlanner, plan_steps
from paddock.store.hashing import hashing_once
from paddock.store.plans import Plan
from paddock.store.revisions import Revisions
from paddock.store.sources import MODEL_FILE, experiments_named_by, step_with_model
from paddock.store.steps import HOMES, RESULTS, Step

CONFIG_KEYS = ("hydra", SUITE)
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


def plan_target(name: str, choices: Choices, studies: Studies, *, keeps: bool = False) -> Plan:
    """Of `results/NAME/done`."""
    if name != PAPER:
        return plan_experiment(name, choices.overrides, studies, keeps=keeps)
    members = {}
    for each in read_suite(choices.suite):
        with blaming(f"In {each}, of {CONFIG}/{SUITE}/{choices.suite}.yaml"):
            members[each] = plan_experiment(each, choices.overrides, studies, keeps=keeps)
    site = next(iter(members.values())).settings.site
    settings = SuiteOfExperiments(
        study=SUITE, site=site, suite=choices.suite, experiments=tuple(members)
    )
    return Plan(settings, [], [], members)


def experiment_names() -> list[str]:
    return [PAPER, *sorted(path.stem for path in CONFIG.glob("experiment/*.yaml"))]


def plan_experiment(name: str, overrides: str, studies: Studies, *, keeps: bool = False) -> Plan:
    """Validate experiment `name` and work out its steps. Nothing is written.

    With `keeps`, a search goes on from its stale trials as they are.
    """
    with hashing_once():
        known = _Experiments(" ".join(site_overrides(overrides)), studies, Revisions(keeps=keeps))
        return known.add_to(known.plan_alone(name, overrides), chain=())


class _Experiments:
    """Plans them with those whose models they take, which get only the site's `overrides`."""

    def __init__(self, overrides: str, studies: Studies, revisions: Revisions) -> None:
        self._revisions = revisions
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
                plan = self.plan_alone(name, self._overrides)
            if plan.members:
                raise InputError(
                    f"{name} has no model of its own. Name one of its runs, such as "
                    f"{next(iter(plan.members))}."
                )
            if not step_with_model(plan):
                raise InputError(f"{name} makes no {MODEL_FILE}. Name an experiment that trains.")
            self._plans[name] = self.add_to(plan, (*chain, name))
        return self._plans[name]

    def finished_steps(self, name: str, plan: Plan) -> list[Step] | None:
        """Its own, for a search to read their results. None unless all are finished and current."""
        target = place(name, self.add_to(plan, chain=()), self._overrides, self._revisions)
        return target.plan.own if all(step.is_finished() for step in target.steps) else None

    def plan_alone(self, name: str, overrides: str) -> Plan:
        if name in _TAKEN:
            raise InputError(
                f"{RESULTS / name} is paddock's own. Give the experiment another name."
            )
        has_file = (CONFIG / "experiment" / f"{name}.yaml").is_file()
        source = name if has_file else name.partition(SEPARATOR)[0]
        composed = compose_for_learner(CONFIG, source, overrides)
        if composed.get(SWEEP) is not None:
            planner = SweepPlanner(source, composed, overrides, self._studies)
            return planner.plan(name, self.finished_steps)
        if name != source:
            raise InputError(f"{source} has no `sweep`, and so no run {name}.")
        return plan_steps(name, composed, self._studies)
