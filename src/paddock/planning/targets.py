"""From a target's name to its plan: of an experiment, a sweep, one of its runs, or a suite."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from paddock.config.compose import compose
from paddock.config.overrides import split_overrides
from paddock.config.suites import DEFAULT_SUITE, PAPER, SUITE, SuiteOfExperiments, read_suite
from paddock.config.sweeps import SEPARATOR, SWEEP, Run, SweepOfRuns, read_sweep, runs_of
from paddock.errors import InputError, suggestion
from paddock.store.steps import RESULTS
from paddock.studies.study import Plan, Study, find_study

Studies = Mapping[str, Study]
_CONFIG = Path("config")
_TAKEN = (PAPER, "routes", "towns")


class Choices(NamedTuple):
    """What Snakemake's `--config` holds."""

    overrides: str = ""
    suite: str = DEFAULT_SUITE


def choices_from(config: Mapping[str, Any], arguments: Sequence[str] = ()) -> Choices:
    """Overrides come from its `arguments` as typed, as it strips a closing quote from `config`."""
    if stray := [f"{key}={value}" for key, value in config.items() if key not in ("hydra", SUITE)]:
        raise InputError(
            f'Settings go inside one value: --config hydra="{" ".join(stray)}". '
            "The only other key is `suite`."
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
        with _blaming(f"{each}, of {_CONFIG}/{SUITE}/{choices.suite}.yaml"):
            members[each] = plan_experiment(each, choices.overrides, studies)
    site = next(iter(members.values())).settings.site
    settings = SuiteOfExperiments(
        study=SUITE, site=site, suite=choices.suite, experiments=tuple(members)
    )
    return Plan(settings, [], [], members)


def plan_experiment(name: str, overrides: str, studies: Studies) -> Plan:
    """Validate experiment `name` and work out its steps. Nothing is written."""
    if name in _TAKEN:
        raise InputError(f"{RESULTS / name} is paddock's own. Give the experiment another name.")
    has_file = (_CONFIG / "experiment" / f"{name}.yaml").is_file()
    source = name if has_file else name.partition(SEPARATOR)[0]
    composed = compose(_CONFIG, source, overrides)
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
        return _plan_run(source, runs[name], overrides, studies)

    members = {run.name: _plan_run(source, run, overrides, studies) for run in runs.values()}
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


def _plan_run(source: str, run: Run, overrides: str, studies: Studies) -> Plan:
    with _blaming(f"run {run.name}"):
        composed = compose(_CONFIG, source, f"{overrides} {run.overrides}")
        return _plan_steps(run.name, composed, studies)


def _plan_steps(name: str, composed: dict[str, Any], studies: Studies) -> Plan:
    composed.pop(SWEEP, None)
    study = find_study(str(composed.get("study", "")), studies)
    return study.plan(RESULTS / name / "steps", composed)


@contextlib.contextmanager
def _blaming(member: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"In {member}: {error}") from None
