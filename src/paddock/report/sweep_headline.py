"""A sweep's result in one sentence, which claims no more than its seeds show."""

import math
from collections import Counter

import numpy as np

from paddock.planning.arms import Arm, Task
from paddock.report.inference import SIGNIFICANCE, difference, interquartile_mean, with_interval
from paddock.report.sweep import Comparison, Group
from paddock.report.tables import shown


def headline(comparison: Comparison) -> str:
    groups, score = comparison.groups.values(), comparison.score
    if comparison.unfinished:
        return f"{comparison.unfinished} of {len(comparison.runs)} runs have not ended."
    if not any(math.isfinite(interquartile_mean(each.scores(score))) for each in groups):
        return "Too many runs have failed for an interquartile mean."
    if comparison.baseline:
        return _against_baseline(comparison, comparison.baseline)
    if len(comparison.arms) == 1:
        return _of_one_arm(comparison)
    if len(comparison.tasks) == 1:
        return _of_the_leader(comparison, comparison.tasks[0])
    return _over_tasks(comparison)


def seeds_of(comparison: Comparison) -> str:
    count = len(comparison.runs) // len(comparison.groups)
    return f"{count} seed{'s' * (count > 1)}"


def score_of(comparison: Comparison) -> str:
    """Its name, inside a sentence."""
    name = comparison.score.name
    return comparison.sweep.labels.get(name, name.replace("_", " "))


def _of_one_arm(comparison: Comparison) -> str:
    found = {
        task: with_interval(e.scores(comparison.score))
        for (_, task), e in comparison.groups.items()
    }
    form, start = comparison.form(comparison.score), f"With {seeds_of(comparison)}, the"
    if len(found) == 1:
        return f"{start} {score_of(comparison)} is {shown(next(iter(found.values())), form)}."
    low, *_, high = (
        f"{shown(found[task].value, form)} for {comparison.name_of(task)}"
        for task in sorted(found, key=found.__getitem__)
    )
    return f"{start} {score_of(comparison)} ranges from {low} to {high}."


def _against_baseline(comparison: Comparison, baseline: Arm) -> str:
    changes, other = comparison.differences, comparison.name_of(baseline)
    if len(changes) == 1:
        [((arm, _), change)] = changes.items()
        amount = shown(change.interval, "+" + comparison.form(comparison.score))
        told = f"Against {other}, {comparison.name_of(arm)} changes the {score_of(comparison)}"
        return f"{told} by {amount}, {_verdict(comparison, change.p)}."
    if all(each.p is None for each in changes.values()):
        return f"With {seeds_of(comparison)}, there is no test against {other}."
    clear = {at: e for at, e in changes.items() if e.p is not None and e.p < SIGNIFICANCE}
    better = [at for at, each in clear.items() if each.improvement > 0.5]
    unit = "arms" if len(comparison.tasks) == 1 else "comparisons"
    start = f"With {seeds_of(comparison)}, "
    if not clear:
        return (
            f"{start}none of the {len(changes)} {unit} shows a significant difference from {other}."
        )
    if len(clear) == len(better) and len(winners := {arm for arm, _ in better}) == 1:
        where = f" on {len(better)} of {len(comparison.tasks)} tasks" * (unit != "arms")
        only = "only " * (len(comparison.arms) > 2)
        winner = comparison.name_of(winners.pop())
        return f"{start}{only}{winner} is significantly better than {other}{where}."
    return (
        f"{start}the {score_of(comparison)} is significantly better than {other}'s in "
        f"{len(better) or 'none'} of {len(changes)} {unit}, and worse in "
        f"{len(clear) - len(better) or 'none'}."
    )


def _of_the_leader(comparison: Comparison, task: Task) -> str:
    """Its score is quoted only if it can be chosen on some episodes, and scored on others."""
    groups = [comparison.groups[arm, task] for arm in comparison.arms]
    halves = {each.arm: _halves(comparison, each) for each in groups}
    is_split = all(halves.values())
    whole = {each.arm: [each.scores(comparison.score)] * 2 for each in groups}
    scores, is_lower = halves if is_split else whole, bool(comparison.score.lower_is_better)
    first, second, *_ = sorted(
        scores, key=lambda arm: interquartile_mean(scores[arm][0]), reverse=not is_lower
    )
    leader, rival = map(comparison.name_of, (first, second))
    change = difference(scores[first][1], scores[second][1], lower_is_better=is_lower)
    if interquartile_mean(scores[first][0]) == interquartile_mean(scores[second][0]) or not (
        change.interval.value * (-1 if is_lower else 1) > 0
    ):
        return f"With {seeds_of(comparison)}, no arm leads: {leader} and {rival} are about level."
    # Any pair might have come out on top.
    p = change.p and min(change.p * math.comb(len(groups), 2), 1)
    told = f"{leader} leads {rival} in {score_of(comparison)}"
    if is_split:
        held_out = shown(with_interval(scores[first][1]), comparison.form(comparison.score))
        told += f", with {held_out} on the half of the episodes that did not choose it"
    return f"{told}, {_verdict(comparison, p, 'a lead that')}."


def _halves(comparison: Comparison, group: Group) -> list[list[float]]:
    """Each run's score on the even episodes, and on the odd ones. Empty if that is not known."""
    study, score = comparison.study, comparison.score
    if not (study.episode_scores and study.score and study.score.metric == score.name):
        return []
    by_run = [
        study.episode_scores(run.member.results) if run.presentation else [worst, worst]
        for run, worst in zip(group.runs, group.scores(score), strict=True)
    ]
    if min(map(len, by_run)) < 2:
        return []
    return [[float(np.mean(each[first::2])) for each in by_run] for first in (0, 1)]


def _over_tasks(comparison: Comparison) -> str:
    best = (comparison.best_arms(comparison.score, task) for task in comparison.tasks)
    leads = Counter(arms[0] for arms in best if len(arms) == 1).most_common(2)
    tasks = len(comparison.tasks)
    if not leads or (leads[1:] and leads[0][1] == leads[1][1]):
        return (
            f"No arm has the best {score_of(comparison)} on more of the {tasks} tasks than another."
        )
    return (
        f"{comparison.name_of(leads[0][0])} has the best {score_of(comparison)} on {leads[0][1]} "
        f"of {tasks} tasks, which is untested without a sweep.baseline."
    )


def _verdict(comparison: Comparison, p: float | None, subject: str = "which") -> str:
    seeds = seeds_of(comparison)
    if p is None:
        return f"{subject} cannot be tested with {seeds}"
    told = "p < 0.001" if p < 0.001 else f"p = {p:.2g}"
    return f"{subject} with {seeds} is {'' if p < SIGNIFICANCE else 'not '}significant ({told})"
