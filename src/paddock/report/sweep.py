"""Compare a sweep's runs. Those of one arm on one task differ only in their seed."""

import math
from typing import NamedTuple

from paddock.config.sweeps import SEPARATOR, SweepOfRuns, SweepSettings
from paddock.config.sweeps import Run as PlannedRun
from paddock.errors import InputError, suggestion
from paddock.planning.arms import Arm, Task, arm_and_task, baseline_among
from paddock.report.inference import Difference, difference, for_json, holm, with_interval
from paddock.report.members import Member
from paddock.report.studies import STUDIES
from paddock.studies.presentation import Interval, Presentation
from paddock.studies.study import Study, find_study

_DIGITS = 4


class Run(NamedTuple):
    planned: PlannedRun
    member: Member
    has_failed: bool
    presentation: Presentation | None
    """None if it is not done."""


class Metric(NamedTuple):
    name: str
    lower_is_better: bool | None
    """None if nobody has said."""
    has_interval: bool = True


class Group(NamedTuple):
    """The runs of one arm on one task."""

    arm: Arm
    task: Task
    runs: list[Run]

    @property
    def prefix(self) -> str:
        """Of its keys in `metrics.json`."""
        parts = self.runs[0].member.name.split(SEPARATOR)[1:-1]
        return f"{SEPARATOR.join(parts)}/".lstrip("/")

    @property
    def has_ended(self) -> bool:
        return all(each.presentation or each.has_failed for each in self.runs)

    @property
    def failed(self) -> int:
        return sum(each.has_failed for each in self.runs)

    def scores(self, metric: Metric) -> list[float]:
        """A run without the metric counts as infinitely bad."""
        worst = math.inf if metric.lower_is_better else -math.inf
        return [each.member.metrics.get(metric.name, worst) for each in self.runs]

    def iqm(self, metric: Metric) -> Interval | None:
        """None while a run has not ended, or if this arm has no such metric."""
        has_metric = self.failed or any(metric.name in e.member.metrics for e in self.runs)
        return with_interval(self.scores(metric)) if self.has_ended and has_metric else None


class Comparison:
    def __init__(self, member: Member) -> None:
        self.planned = SweepOfRuns.parse(member.settings)
        self.sweep: SweepSettings = self.planned.sweep
        self.study: Study = find_study(self.planned.of_study, STUDIES)
        score = self.study.score_by(self.sweep.metric, self.sweep.lower_is_better)
        self.score, self.caveat = Metric(score.metric, score.lower_is_better), score.caveat
        self.metrics = [self.score, *(e for e in self._further() if e.name != score.metric)]

        self.members = {each.name: each for each in member.members()}
        self.runs = [self._run(each) for each in self.planned.runs]
        self._require_metrics()
        self.groups: dict[tuple[Arm, Task], Group] = {}
        for run in self.runs:
            place = arm_and_task(run.planned, self.sweep, self.planned.task_keys)
            self.groups.setdefault(place, Group(*place, [])).runs.append(run)
        self.arms = list(dict.fromkeys(arm for arm, _ in self.groups))
        self.tasks = list(dict.fromkeys(task for _, task in self.groups))
        self.baseline = baseline_among(self.arms, self.sweep.baseline)
        self.differences = self._differences()
        self.failed = sum(each.has_failed for each in self.runs)
        self.unfinished = sum(not (each.presentation or each.has_failed) for each in self.runs)

    def _further(self) -> list[Metric]:
        known = self.study.metrics
        if self.sweep.metrics is None:
            return (
                [Metric(e, known.is_lower_better(e), False) for e in known.usual] if known else []
            )
        return [
            Metric(each.name, each.lower_is_better)
            if each.lower_is_better is not None or not known
            else Metric(each.name, known.is_lower_better(each.name))
            for each in self.sweep.metrics
        ]

    def _run(self, planned: PlannedRun) -> Run:
        if not (member := self.members[planned.name]).manifest:
            return Run(planned, member, bool(member.failure()), None)
        has_no_score = self.score.name not in member.metrics  # As if a program wrote NaN.
        return Run(planned, member, has_no_score, self.study.present(member.results))

    def _require_metrics(self) -> None:
        """Some run must have each."""
        for metric in self.metrics if all(e.presentation for e in self.runs) else ():
            if self.runs and not any(metric.name in each.member.metrics for each in self.runs):
                remedy = suggestion(metric.name, self.runs[0].member.metrics)
                raise InputError(
                    f"Setting 'sweep.metric{'s' * (metric is not self.score)}': no run has a "
                    f"finite '{metric.name}'. {remedy} The runs are kept."
                )

    def _differences(self) -> dict[tuple[Arm, Task], Difference]:
        """From the baseline on the same task. The p-values are corrected for their number."""
        if not self.baseline or not all(each.has_ended for each in self.groups.values()):
            return {}
        found = {
            (arm, task): self.difference(group, self.groups[self.baseline, task])
            for (arm, task), group in self.groups.items()
            if arm != self.baseline
        }
        corrected = holm([each.p for each in found.values()])
        return {at: found[at]._replace(p=p) for at, p in zip(found, corrected, strict=True)}

    def difference(self, group: Group, other: Group) -> Difference:
        scores = group.scores(self.score), other.scores(self.score)
        return difference(*scores, lower_is_better=bool(self.score.lower_is_better))

    def best_arms(self, metric: Metric, task: Task) -> list[Arm]:
        """None if there is no choice, or no way to rank."""
        found = {arm: self.groups[arm, task].iqm(metric) for arm in self.arms}
        values = {arm: e.value for arm, e in found.items() if e and math.isfinite(e.value)}
        if metric.lower_is_better is None or self.unfinished or not values:
            return []
        best = (min if metric.lower_is_better else max)(values.values())
        arms = [arm for arm in values if values[arm] == best]
        return arms if len(arms) < len(self.arms) else []

    def form(self, metric: Metric) -> str:
        """Four significant digits for the largest of its numbers, and three if it is below one."""
        values = (abs(each.member.metrics.get(metric.name, 0)) for each in self.runs)
        largest = max(values, default=0) or 1
        digits = _DIGITS - (largest < 1 or not metric.has_interval)
        return f",.{max(digits - 1 - math.floor(math.log10(largest)), 0)}f"

    def label(self, name: str) -> str:
        """Of a key or a metric."""
        words = name.removeprefix("algo.").replace(".", " ").replace("_", " ")
        return self.sweep.labels.get(name, words[:1].upper() + words[1:])

    def name_of(self, which: Arm | Task, task: Task = ()) -> str:
        """A bare number would not say what it is of."""
        name, values = which if isinstance(which, Arm) else (None, which)
        labels = self.sweep.labels
        parts = [
            labels.get(value) or (value if _is_a_name(value) else f"{self.label(key)} {value}")
            for key, value in (*values, *task)
        ]
        return ", ".join([*([labels.get(name, name)] if name else []), *parts])

    def numbers(self) -> dict[str, float]:
        """For `metrics.json`. What is infinite is left out."""
        found: dict[str, float | None] = {}
        for place, group in self.groups.items():
            for metric in self.metrics:
                keys = (f"{group.prefix}{metric.name}_{end}" for end in ("iqm", "low", "high"))
                found |= dict(zip(keys, group.iqm(metric) or (), strict=False))
            if change := self.differences.get(place):
                ends = "difference", "difference_low", "difference_high", "p", "improvement"
                keys = (f"{group.prefix}{self.score.name}_{end}" for end in ends)
                found |= dict(zip(keys, (*change.interval, *change[1:]), strict=True))
        finite = {key: e for key, each in found.items() if (e := for_json(each)) is not None}
        counts = {"runs_failed": self.failed, "runs_unfinished": self.unfinished}
        return finite | {"runs": len(self.runs), **counts}


def _is_a_name(value: str) -> bool:
    return value[:1].isalpha() and value not in ("true", "false", "null")
