"""Compare a sweep's runs. Those that differ only in their seed form a variant."""

import math
from collections import Counter
from typing import NamedTuple

from paddock.experiment.errors import InputError, suggestion
from paddock.experiment.presentation import Failures, Interval, Presentation, Table
from paddock.experiment.study import Score, Study, find_study
from paddock.experiment.sweeps import SEPARATOR, Run, label_of
from paddock.report.iqm import RESAMPLES, with_interval
from paddock.report.members import Member
from paddock.report.studies import STUDIES
from paddock.report.tables import shown

_FORM = ",.5g"
# With fewer, a bootstrap has too little to draw from.
_ENOUGH_SEEDS = 5


class Outcome(NamedTuple):
    run: Run
    member: Member
    score: float | None
    """None if the run failed."""
    failures: Failures | None


class Variant(NamedTuple):
    labels: list[str]
    """Its value of each varied setting."""
    outcomes: list[Outcome]
    iqm: Interval

    @property
    def failed(self) -> int:
        return sum(each.score is None for each in self.outcomes)


class Comparison:
    def __init__(self, sweep: Member) -> None:
        given = sweep.settings["sweep"]
        self.study: Study = find_study(sweep.settings["of_study"], STUDIES)
        self.keys: list[str] = list(given["vary"])
        usual = self.study.score
        self.score = (
            usual if usual and given["metric"] in (None, usual.metric) else Score(given["metric"])
        )
        if given["lower_is_better"] is not None:
            self.score = self.score._replace(lower_is_better=given["lower_is_better"])

        by_variant: dict[str, list[Outcome]] = {}
        for stored, member in zip(sweep.settings["runs"], sweep.members(), strict=True):
            outcome = self._outcome(Run(*stored), member)
            by_variant.setdefault(member.name.rpartition(SEPARATOR)[0], []).append(outcome)
        self.variants = {name: self._variant(each) for name, each in by_variant.items()}
        self.outcomes = [each for outcomes in by_variant.values() for each in outcomes]

    def _outcome(self, run: Run, member: Member) -> Outcome:
        if not member.manifest:
            return Outcome(run, member, None, None)
        if (metric := self.score.metric) not in member.metrics:
            raise InputError(
                f"Setting 'sweep.metric': {run.name} has no metric '{metric}'. "
                f"{suggestion(metric, member.metrics)} The runs are kept."
            )
        failures = self.study.present(member.results).failures
        return Outcome(run, member, member.metrics[metric], failures)

    def _variant(self, outcomes: list[Outcome]) -> Variant:
        scores = [each.score for each in outcomes]
        iqm = with_interval(scores, lower_is_better=self.score.lower_is_better)
        return Variant([label_of(outcomes[0].run.values[key]) for key in self.keys], outcomes, iqm)

    def metrics(self) -> dict[str, float]:
        """What is infinite is left out, as JSON has no such number."""
        found: dict[str, float] = {}
        for name, variant in self.variants.items():
            prefix = f"{name.partition(SEPARATOR)[2]}/".lstrip("/")
            keys = (f"{prefix}{self.score.metric}_{end}" for end in ("iqm", "low", "high"))
            found |= {
                key: round(value, 9)
                for key, value in zip(keys, variant.iqm, strict=True)
                if math.isfinite(value)
            }
        failed = sum(each.failed for each in self.variants.values())
        return found | {"runs": len(self.outcomes), "runs_failed": failed}

    def present(self) -> Presentation:
        failed = sum(each.failed for each in self.variants.values())
        return Presentation(
            self._headline(),
            [self._by_variant(), self._by_run()],
            {
                "comparison.png": "Each run's score, and the interquartile mean with its interval.",
                "curves.png": "Training, with a line for each run.",
            },
            failures=Failures(failed, len(self.outcomes), "runs"),
        )

    def _headline(self) -> str:
        choose = min if self.score.lower_is_better else max
        best = choose(self.variants.values(), key=lambda each: each.iqm.value)
        if math.isinf(best.iqm.value):
            return "Too many runs have failed for an interquartile mean."
        told = f"interquartile mean of {self.score.metric} is {shown(best.iqm, _FORM)}"
        if len(self.variants) == 1:
            return f"The {told}."
        values = ", ".join(map("=".join, zip(self.keys, best.labels, strict=True)))
        if len(best.outcomes) < _ENOUGH_SEEDS:
            return f"The best {told}, with {values}. So few seeds prove no difference."
        close = sum(
            each.iqm.low <= best.iqm.high and best.iqm.low <= each.iqm.high
            for each in self.variants.values()
            if each is not best
        )
        others = f"{close or 'none'} of the other {len(self.variants) - 1}"
        return f"The best {told}, with {values}. Its interval overlaps {others}."

    def _by_variant(self) -> Table:
        columns = {self.score.metric: _FORM, "Runs": "d", "Failed runs": "d"}
        rows = [
            [*each.labels, each.iqm, len(each.outcomes), each.failed, _failures(each.outcomes)]
            for each in self.variants.values()
        ]
        caption = (
            f"Interquartile means, with 95% intervals from {RESAMPLES:,} bootstrap samples of the "
            f"seeds. {'Lower' if self.score.lower_is_better else 'Higher'} is better."
        )
        if any(each.failed for each in self.variants.values()):
            caption += " A failed run counts as infinitely bad."
        if len(self.outcomes) < _ENOUGH_SEEDS * len(self.variants):
            caption += f" With fewer than {_ENOUGH_SEEDS} seeds, the intervals are too narrow."
        return self._table("comparison", caption, columns | {"Failed in the runs": ""}, rows)

    def _by_run(self) -> Table:
        rows = [
            [
                *variant.labels,
                *(each.run.seed, each.score, _failures([each])),
                None if each.member.manifest else each.member.cause(),
            ]
            for variant in self.variants.values()
            for each in variant.outcomes
        ]
        columns = {"Seed": "d", self.score.metric: _FORM, "Failed in the run": "", "Failure": ""}
        return self._table("runs", "Every run.", columns, rows)

    def _table(self, name: str, caption: str, columns: dict[str, str], rows: list[list]) -> Table:
        """Without the columns that are empty."""
        titles = [*((key, "") for key in self.keys), *columns.items()]
        kept = [at for at in range(len(titles)) if any(row[at] is not None for row in rows)]
        cells = [[row[at] for at in kept] for row in rows]
        return Table(name, caption, dict(titles[at] for at in kept), cells)


def _failures(outcomes: list[Outcome]) -> str | None:
    counts, totals = Counter[str](), Counter[str]()
    for count, of, unit in filter(None, (each.failures for each in outcomes)):
        counts[unit] += count
        totals[unit] += of
    return ", ".join(str(Failures(counts[unit], of, unit)) for unit, of in totals.items()) or None
