"""Compare a sweep's runs. Those that differ only in their seed form a variant."""

import math
from collections import Counter
from typing import NamedTuple

from paddock.config.sweeps import SEPARATOR, Run, label_of
from paddock.errors import InputError, suggestion
from paddock.report.iqm import RESAMPLES, with_interval
from paddock.report.members import Member
from paddock.report.studies import STUDIES
from paddock.report.tables import shown
from paddock.studies.presentation import Failures, Interval, Presentation, Table
from paddock.studies.study import Score, Study, find_study

# In simulations with normal scores, a 95% interval holds 76% of the time with three seeds.
_ENOUGH_SEEDS = 8
_DIGITS = 4


class Outcome(NamedTuple):
    run: Run
    member: Member
    score: float | None
    """None if the run has failed, or has not ended."""
    has_failed: bool = False
    presentation: Presentation | None = None


class Variant(NamedTuple):
    labels: list[str]
    """Its value of each varied setting."""
    outcomes: list[Outcome]
    iqm: Interval | None
    """None while a run has not ended."""

    @property
    def failed(self) -> int:
        return sum(each.has_failed for each in self.outcomes)


class Comparison:
    def __init__(self, sweep: Member) -> None:
        given = sweep.settings["sweep"]
        self.study: Study = find_study(sweep.settings["of_study"], STUDIES)
        self.keys: list[str] = list(given["vary"])
        usual, metric = self.study.score, given["metric"]
        self.score = usual if usual and metric in (None, usual.metric) else Score(metric)
        if given["lower_is_better"] is not None:
            self.score = self.score._replace(lower_is_better=given["lower_is_better"])

        by_variant: dict[str, list[Outcome]] = {}
        for stored, member in zip(sweep.settings["runs"], sweep.members(), strict=True):
            outcome = self._outcome(Run(*stored), member)
            by_variant.setdefault(member.name.rpartition(SEPARATOR)[0], []).append(outcome)
        self.variants = {name: self._variant(each) for name, each in by_variant.items()}
        self._outcomes = [each for outcomes in by_variant.values() for each in outcomes]
        self._failed = sum(each.has_failed for each in self._outcomes)
        self._unfinished = sum(each.score is None for each in self._outcomes) - self._failed
        self._has_few_seeds = len(self._outcomes) < _ENOUGH_SEEDS * len(self.variants)
        largest = max(abs(each.score or 0) for each in self._outcomes) or 1
        self._form = f",.{max(_DIGITS - 1 - math.floor(math.log10(largest)), 0)}f"

    def _outcome(self, run: Run, member: Member) -> Outcome:
        if not member.manifest:
            return Outcome(run, member, None, has_failed=bool(member.failure()))
        if (metric := self.score.metric) not in member.metrics:
            raise InputError(
                f"Setting 'sweep.metric': {run.name} has no metric '{metric}'. "
                f"{suggestion(metric, member.metrics)} The runs are kept."
            )
        presentation = self.study.present(member.results)
        return Outcome(run, member, member.metrics[metric], presentation=presentation)

    def _variant(self, outcomes: list[Outcome]) -> Variant:
        labels, iqm = [label_of(outcomes[0].run.values[key]) for key in self.keys], None
        if all(each.score is not None or each.has_failed for each in outcomes):
            scores = [each.score for each in outcomes]
            iqm = with_interval(scores, lower_is_better=self.score.lower_is_better)
        return Variant(labels, outcomes, iqm)

    def metrics(self) -> dict[str, float]:
        """What is infinite is left out, as JSON has no such number."""
        found: dict[str, float] = {}
        for name, variant in self.variants.items():
            prefix = f"{name.partition(SEPARATOR)[2]}/".lstrip("/")
            for end, value in zip(("iqm", "low", "high"), variant.iqm or (), strict=False):
                if math.isfinite(value):
                    found[f"{prefix}{self.score.metric}_{end}"] = round(value, 9)
        counts = {"runs_failed": self._failed, "runs_unfinished": self._unfinished}
        return found | {"runs": len(self._outcomes), **counts}

    def present(self) -> Presentation:
        return Presentation(
            self._headline(),
            [self._by_variant(), self._by_run()],
            {
                "comparison.png": "Each run's score, and the interquartile mean with its interval.",
                "curves.png": "Training, with a line for each run.",
                "validation_curves.png": "Held-out scores during training.",
            },
            failures=Failures(self._failed, len(self._outcomes), "runs"),
        )

    def _headline(self) -> str:
        if self._unfinished:
            return f"{self._unfinished} of {len(self._outcomes)} runs have not ended."
        ranked = [(each.iqm, each.labels) for each in self.variants.values() if each.iqm]
        ranked.sort(key=lambda each: each[0].value, reverse=not self.score.lower_is_better)
        (best, labels), *others = ranked
        if math.isinf(best.value):
            return "Too many runs have failed for an interquartile mean."
        told = f"interquartile mean of {self.score.metric} is {shown(best.value, self._form)}"
        if not others:
            return f"The {told}."
        values = map("=".join, zip(self.keys, labels, strict=True))
        told = f"The best {told}, with {', '.join(values)}."
        if self._has_few_seeds:
            return f"{told} So few seeds prove no difference."
        close = sum(each.low <= best.high and best.low <= each.high for each, _ in others)
        return f"{told} Its interval overlaps {close or 'none'} of the other {len(others)}."

    def _by_variant(self) -> Table:
        columns = {self.score.metric: self._form, "Runs": "d", "Failed runs": "d"}
        rows = [
            [*each.labels, each.iqm, len(each.outcomes), each.failed, _failures(each.outcomes)]
            for each in self.variants.values()
        ]
        sentences = [
            f"Interquartile means, with 95% intervals from {RESAMPLES:,} bootstrap samples of the "
            f"seeds. {'Lower' if self.score.lower_is_better else 'Higher'} is better.",
            "A failed run counts as infinitely bad." * bool(self._failed),
            f"With under {_ENOUGH_SEEDS} seeds, an interval is too narrow." * self._has_few_seeds,
            self.score.caveat,
        ]
        caption = " ".join(filter(None, sentences))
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
        columns = {"Seed": "d", self.score.metric: self._form}
        columns |= {"Failed in the run": "", "Why it has no score": ""}
        caption = "Every run."
        if first := self._outcomes[0].presentation:
            caption += f" The first one's page says: {first.headline}"
        return self._table("runs", caption, columns, rows)

    def _table(self, name: str, caption: str, columns: dict[str, str], rows: list[list]) -> Table:
        """Without the columns that are empty."""
        titles = [*((key, "") for key in self.keys), *columns.items()]
        kept = [at for at in range(len(titles)) if any(row[at] is not None for row in rows)]
        cells = [[row[at] for at in kept] for row in rows]
        return Table(name, caption, dict(titles[at] for at in kept), cells)


def _failures(outcomes: list[Outcome]) -> str | None:
    counts, totals = Counter[str](), Counter[str]()
    for count, of, unit in filter(
        None, (e.presentation.failures for e in outcomes if e.presentation)
    ):
        counts[unit] += count
        totals[unit] += of
    return ", ".join(str(Failures(counts[unit], of, unit)) for unit, of in totals.items()) or None
