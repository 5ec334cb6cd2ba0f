"""Optuna's part in a search. It keeps no state: each call is told the earlier trials anew."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import optuna
from optuna import distributions
from optuna.trial import TrialState

from paddock.config.search import Range, SearchSettings, Trial
from paddock.seeds import derive_seed

Space = dict[str, distributions.BaseDistribution]
_DIGITS = 3

optuna.logging.set_verbosity(optuna.logging.WARNING)


def space_of(search: SearchSettings, whole_keys: Sequence[str]) -> Space:
    """A choice may be any value, so Optuna is given its index."""

    def distribution(key: str, given: Range) -> distributions.BaseDistribution:
        if given.choices:
            return distributions.CategoricalDistribution(range(len(given.choices)))
        assert given.low is not None and given.high is not None
        if key in whole_keys:
            return distributions.IntDistribution(int(given.low), int(given.high), given.log)
        return distributions.FloatDistribution(given.low, given.high, given.log)

    return {key: distribution(key, search.space[key]) for key in sorted(search.space)}


def next_wave(
    search: SearchSettings, space: Space, earlier: Sequence[Trial], lower_is_better: bool
) -> list[dict[str, Any]]:
    """Its trials' values. They depend on the seed and the `earlier` waves alone."""
    seed = derive_seed(search.seed, "wave", len(earlier)) % 2**32
    sampler = (
        optuna.samplers.TPESampler(seed=seed, multivariate=True, constant_liar=True)
        if search.sampler == "tpe"
        else optuna.samplers.RandomSampler(seed)
    )
    study = optuna.create_study(sampler=sampler)
    sign = 1 if lower_is_better else -1
    for trial in earlier:
        told: dict[str, Any] = {"params": _params(search, trial.values), "distributions": space}
        if trial.state == "complete" and trial.score is not None:
            told["value"] = sign * trial.score
        else:  # TPE ranks these by how far they came, and those without a curve last.
            curve = trial.curve if trial.state == "pruned" else ()
            told |= {"state": TrialState.PRUNED}
            told["intermediate_values"] = {at: sign * e for at, (_, e) in enumerate(curve)}
        study.add_trial(optuna.trial.create_trial(**told))
    count = min(search.wave, search.trials - len(earlier))
    asked = (study.ask(space).params for _ in range(count))
    return [
        {key: _value(each, params[key]) for key, each in search.space.items()} for params in asked
    ]


def importances(search: SearchSettings, space: Space, ranked: Sequence[Trial]) -> dict[str, float]:
    """Shares by PED-ANOVA: how much the best quarter's values differ from all trials'."""
    study = optuna.create_study()
    for rank, trial in enumerate(ranked):
        params = _params(search, trial.values)
        study.add_trial(optuna.trial.create_trial(params=params, distributions=space, value=rank))
    evaluator = optuna.importance.PedAnovaImportanceEvaluator(target_quantile=0.25)
    return optuna.importance.get_param_importances(study, evaluator=evaluator)


def _value(given: Range, sampled: Any) -> Any:
    """Few digits are easier to read, and do not depend on the machine's rounding."""
    if given.choices:
        return given.choices[sampled]
    assert given.low is not None and given.high is not None
    if isinstance(sampled, int):
        return sampled
    scale = min(abs(sampled) or math.inf, given.high - given.low)
    rounded = round(sampled, _DIGITS - 1 - math.floor(math.log10(scale)))
    return float(min(max(rounded, given.low), given.high))


def _params(search: SearchSettings, values: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: each.choices.index(values[key]) if each.choices else values[key]
        for key, each in search.space.items()
    }
