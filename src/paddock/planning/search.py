"""Plan a search as far as its results allow: wave by wave, and then its winner on fresh seeds.

Nothing is stored but the trials' own steps. Planning goes through the waves again each time, and
comes to the same trials, since each wave depends only on those before it.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from paddock.config.search import SearchSettings, Trial
from paddock.config.sweeps import SWEEP, Run, SweepOfRuns, SweepSettings, runs_of, trial_name
from paddock.config.validation import flatten
from paddock.errors import InputError, suggestion
from paddock.planning.arms import is_of_the_test
from paddock.store.plans import Plan
from paddock.store.steps import Step
from paddock.studies.study import Study
from paddock.training.history import VALIDATION_FILE, read_history, score_name

PlanRun = Callable[[Run], Plan]
FinishedSteps = Callable[[str, Plan], list[Step] | None]
"""An experiment's own steps in the store, or None if one is unfinished or stale."""
FRESH_SEEDS, _VALIDATIONS, _FEWEST_TO_PRUNE_BY = 3, 10, 3
_LEADERS = 5
# Trials are tested on other episodes than the winner, so that choosing it flatters no score.
_SEEDS_OF_THE_TEST, _SHIFT = ("evaluation.seed", "evaluation.routes.seed"), 1000


class Search:
    def __init__(
        self, name: str, sweep: SweepSettings, study: Study, base: Plan, plan_run: PlanRun
    ) -> None:
        """`base` is the experiment without its sweep."""
        assert sweep.search
        self._name, self._sweep, self._search = name, sweep, sweep.search
        self._base, self._plan_run = base.settings, plan_run
        self._own = own = flatten(base.settings.plain())
        self._score = study.score_by(sweep.metric, sweep.lower_is_better)
        self._fixed = {key: own[key] + _SHIFT for key in _SEEDS_OF_THE_TEST if key in own}
        self._every_samples = 0
        can_validate = "evaluation.stop_below" in own and own.get("evaluation.model") in (
            "final",
            "best",
        )
        if can_validate and self._score == study.score:
            usual = max(own["algo.total_samples"] // _VALIDATIONS, 1)
            self._every_samples = own["evaluation.every_samples"] or usual
            self._fixed["evaluation.every_samples"] = self._every_samples

        for key in self._search.space if sweep.tasks is None else ():
            if is_of_the_test(key, study) or key.startswith("evaluation."):
                raise InputError(
                    f"Setting 'sweep.search.space': '{key}' changes the test, so the search would "
                    "look for an easy one. Take it out, or set sweep.tasks=[] if you mean it."
                )
        if self._base.seed in sweep.seeds:
            raise InputError(
                f"Setting 'sweep.seeds': the trials train with seed {self._base.seed}, so the "
                "winner must be retrained with others. Take it out."
            )

    def plan(self, finished_steps: FinishedSteps) -> Plan:
        from paddock.planning import sampling  # Optuna is slow to load.

        search, trials, members = self._search, list[Trial](), dict[str, Plan]()
        whole_keys = [key for key in search.space if self._is_whole(key)]
        space = sampling.space_of(search, whole_keys)
        while len(trials) < search.trials and not _is_under_way(trials):
            wave = sampling.next_wave(search, space, trials, self._score.lower_is_better)
            changes = self._fixed | self._stopping_rule(trials)
            for number, values in enumerate(wave, len(trials)):
                run = Run(trial_name(self._name, number), self._base.seed, values | changes)
                trials.append(
                    self._try(Trial(number, values, "unfinished"), run, members, finished_steps)
                )
            self._require_sense(trials)

        runs = [] if _is_under_way(trials) else self._runs_of_winner(trials)
        settings = SweepOfRuns(
            study=SWEEP,
            site=self._base.site,
            seed=self._base.seed,
            sweep=self._sweep,
            of_study=self._base.study,
            runs=tuple(runs),
            trials=tuple(trials),
            whole_keys=tuple(whole_keys),
        )
        return Plan(settings, [], [], members | {run.name: self._plan_run(run) for run in runs})

    def _is_whole(self, key: str) -> bool:
        """The setting's own type decides, as `low: 0, high: 1` may well mean all between."""
        given, usual = self._search.space[key], self._own.get(key)
        is_fraction = isinstance(usual, str) and re.fullmatch(r"-?\d*(\.|e-)\S+", usual)
        if given.choices or isinstance(usual, float) or is_fraction:  # Programs keep the text.
            return False
        ends = [given.low or 0, given.high or 0]
        if isinstance(usual, int):
            if any(each % 1 for each in ends):
                raise InputError(f"Setting 'sweep.search.space': '{key}' takes whole numbers only.")
            return True
        if (is_whole := all(isinstance(e, int) for e in (given.low, given.high))) and ends == [
            0,
            1,
        ]:
            raise InputError(
                f"Setting 'sweep.search.space': for '{key}', write 0.0 and 1.0 if you mean all "
                "numbers between, or the choices [0, 1]."
            )
        return is_whole

    def _require_sense(self, trials: Sequence[Trial]) -> None:
        """One bad trial is passed over. A setting or metric that always fails is a mistake."""
        if any(each.state == "invalid" for each in trials[-self._search.wave :]):
            for key, given in self._search.space.items():
                tried = [*(given.choices or (given.low, given.high)), trials[-1].values[key]]
                if all(causes := [self._refusal({key: each}) for each in tried]):
                    raise InputError(f"Setting 'sweep.search.space': {causes[-1]}")
        ran = [each for each in trials if each.state not in ("invalid", "given up")]
        if len(ran) >= min(_FEWEST_TO_PRUNE_BY, self._search.trials) and all(e.note for e in ran):
            raise InputError(f"Setting 'sweep.metric': {ran[0].note} The runs are kept.")

    def _refusal(self, values: dict[str, Any]) -> str | None:
        try:
            self._plan_run(Run(self._name, self._base.seed, values))
        except InputError as error:
            return str(error)
        return None

    def _stopping_rule(self, earlier: Sequence[Trial]) -> dict[str, Any]:
        if not self._every_samples:
            return {}
        grace = self._search.prune_after * self._own["algo.total_samples"]
        limits = pruning_limits(self._search, earlier, self._every_samples, grace)
        return {"evaluation.stop_below": limits}

    def _try(
        self, trial: Trial, run: Run, members: dict[str, Plan], finished_steps: FinishedSteps
    ) -> Trial:
        """Adds it to the `members`, unless it is not to run."""
        if trial.number in self._search.give_up:
            return trial._replace(state="given up")
        try:
            members[run.name] = plan = self._plan_run(run)
        except InputError as error:  # Values that are each allowed may not go together.
            return trial._replace(state="invalid", note=str(error))
        if (steps := finished_steps(run.name, plan)) is None:
            return trial
        shown = (step.result().metrics for step in steps if not step.is_intermediate)
        metrics = {key: value for each in shown for key, value in each.items()}
        if self._every_samples:
            trial = _validated(trial, steps, metrics)
            takes_best = self._own["evaluation.model"] == "best" and trial.state == "complete"
            return trial._replace(score=metrics["best_validation"]) if takes_best else trial
        if (name := self._score.metric) not in metrics:  # A program's NaN is left out of them.
            note = f"{run.name} has no finite '{name}'. {suggestion(name, metrics)}"
            return trial._replace(state="diverged", note=note)
        return trial._replace(state="complete", score=metrics[name])

    def _runs_of_winner(self, trials: Sequence[Trial]) -> list[Run]:
        winner = ranked(trials, self._score.lower_is_better)[0]
        if winner.state != "complete":
            raise InputError(
                f"None of the {len(trials)} trials has a score. Narrow sweep.search.space, or "
                f"raise sweep.search.trials. {winner.note}"
            )
        seeds = self._sweep.seeds or [self._base.seed + 1 + each for each in range(FRESH_SEEDS)]
        fresh = runs_of(self._name, SweepSettings(seeds=tuple(seeds)), self._base.seed)
        return [run._replace(values=winner.values) for run in fresh]


def _is_under_way(trials: Sequence[Trial]) -> bool:
    return any(each.state == "unfinished" for each in trials)


def _validated(trial: Trial, steps: Sequence[Step], metrics: Mapping[str, float]) -> Trial:
    [train] = (step for step in steps if step.kind == "train")
    rows = read_history(train.folder, VALIDATION_FILE)
    curve = tuple((int(row["samples"]), row[score_name(rows)]) for row in rows)
    planned = train.settings["algo"]["total_samples"]
    trial = trial._replace(
        state="complete", score=curve[-1][1], curve=curve, planned_samples=planned
    )
    if metrics.get("diverged"):
        return trial._replace(state="diverged", score=None)
    return trial._replace(state="pruned") if metrics.get("stopped_early") else trial


def pruning_limits(
    search: SearchSettings, earlier: Sequence[Trial], every_samples: int, grace_samples: float
) -> list[float | None]:
    """For each validation, a percentile of the leaders' scores, as in Optuna's PercentilePruner.

    Among all complete trials, the poor first ones would keep the limits low for good.
    """
    curves = [
        {samples // every_samples: score for samples, score in reversed(each.curve)}
        for each in ranked(earlier, lower_is_better=False)[:_LEADERS]
        if each.state == "complete"
    ]
    if search.pruning == "none" or len(curves) < _FEWEST_TO_PRUNE_BY:
        return []
    by_validation = (
        [each[at] for each in curves if at in each and at * every_samples >= grace_samples]
        for at in range(1, max(map(max, curves)) + 1)
    )
    percent = 75 if search.pruning == "quartile" else 50
    return [float(np.percentile(each, percent)) if each else None for each in by_validation]


def ranked(trials: Sequence[Trial], lower_is_better: bool) -> list[Trial]:
    """The best first: complete ones by their score, and then pruned ones by how far they came."""

    def key(trial: Trial) -> tuple[bool, bool, int, float]:
        reached = trial.samples if trial.state == "pruned" else 0
        score = (trial.score or 0) * (1 if lower_is_better else -1)
        return trial.state != "complete", trial.state != "pruned", -reached, score

    return sorted(trials, key=key)


def awaited_trials(plan: Plan) -> list[str]:
    """Those that must end before a search, also one in a suite, can be planned further."""
    if isinstance(settings := plan.settings, SweepOfRuns):
        return [] if settings.runs else list(plan.members)
    return [name for each in plan.members.values() for name in awaited_trials(each)]
