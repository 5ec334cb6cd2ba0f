"""A sweep's tables: for a paper as they are shown, and for scripts in their CSV files."""

from collections import Counter
from collections.abc import Sequence

from paddock.planning.arms import Arm, Task
from paddock.report.inference import SIGNIFICANCE
from paddock.report.sweep import Comparison, Group, Metric, Run
from paddock.report.sweep_headline import headline, score_of, seeds_of
from paddock.studies.presentation import Cell, Failures, Presentation, Table

_Columns = Sequence[tuple[str, str]]
_AGAINST_BASELINE = [("Difference", ""), ("p", ".2g"), ("Probability of improvement", ".2f")]


def present_sweep(comparison: Comparison) -> Presentation:
    tables = [_comparison(comparison)]
    if len(comparison.tasks) > 1 and comparison.metrics[1:]:
        tables.append(_metrics_by_task(comparison))
    if comparison.differences:
        tables.append(_differences(comparison))
    return Presentation(
        headline(comparison),
        [*tables, _runs(comparison)],
        {
            "comparison.png": "Each run's score, and the interquartile mean with its interval.",
            "profiles.png": "Performance profiles. On a task, 0 is the worst run and 1 the best.",
            "curves.png": "Training, with a line for each run.",
            "validation_curves.png": "Held-out scores during training.",
        },
        failures=Failures(comparison.failed, len(comparison.runs), "runs"),
    )


def _comparison(comparison: Comparison) -> Table:
    """A row for each arm. The columns are the tasks, or with only one the metrics."""
    score, tasks = comparison.score, comparison.tasks
    shown = [(score, task) for task in tasks]
    titles = list(map(comparison.name_of, tasks))
    if len(tasks) == 1:
        shown = [(metric, tasks[0]) for metric in comparison.metrics]
        titles = [comparison.label(metric.name) for metric in comparison.metrics]
    names = _arm_columns(comparison)
    rows = [
        [*_arm_cells(comparison, arm), *(_cell(comparison.groups[arm, t], m) for m, t in shown)]
        for arm in comparison.arms
    ]
    bold = {
        (comparison.arms.index(arm), len(names) + at)
        for at, each in enumerate(shown)
        for arm in comparison.best_arms(*each)
    }
    sentences = [
        f"Interquartile means of {seeds_of(comparison)}, with 95% intervals.",
        f"{'Lower' if score.lower_is_better else 'Higher'} {score_of(comparison)} is better.",
        "The best is in bold, whether or not its lead is significant." * bool(bold),
        "A failed run counts as infinitely bad." * bool(comparison.failed),
        comparison.caveat,
    ]
    columns = [*names, *zip(titles, (comparison.form(m) for m, _ in shown), strict=True)]
    caption = " ".join(filter(None, sentences))
    return Table("comparison", caption, _titled(columns), rows, bold, _for_scripts(comparison))


def _metrics_by_task(comparison: Comparison) -> Table:
    names = [("Task", ""), *_arm_columns(comparison)]
    places = [(arm, task) for task in comparison.tasks for arm in comparison.arms]
    rows = [
        [
            comparison.name_of(task),
            *_arm_cells(comparison, arm),
            *(_cell(comparison.groups[arm, task], metric) for metric in comparison.metrics),
        ]
        for arm, task in places
    ]
    bold = {
        (places.index((arm, task)), len(names) + at)
        for at, metric in enumerate(comparison.metrics)
        for task in comparison.tasks
        for arm in comparison.best_arms(metric, task)
    }
    columns = [
        *names,
        *((comparison.label(e.name), comparison.form(e)) for e in comparison.metrics),
    ]
    caption = "Interquartile means on each task. The best arm on a task is in bold."
    return Table("metrics", caption, _titled(columns), rows, bold)


def _differences(comparison: Comparison) -> Table:
    assert comparison.baseline
    has_tasks, changes = len(comparison.tasks) > 1, comparison.differences
    columns = [*[("Task", "")] * has_tasks, *_arm_columns(comparison), *_AGAINST_BASELINE]
    columns[-3] = "Difference", "+" + comparison.form(comparison.score)
    places = sorted(changes, key=lambda place: comparison.tasks.index(place[1]))
    rows = [
        [*[comparison.name_of(task)] * has_tasks, *_arm_cells(comparison, arm), *changes[arm, task]]
        for arm, task in places
    ]
    p_values = (changes[place].p for place in places)
    bold = {
        (row, len(columns) - 2)
        for row, p in enumerate(p_values)
        if p is not None and p < SIGNIFICANCE
    }
    caption = (
        f"The {score_of(comparison)} against {comparison.name_of(comparison.baseline)}, with 95% "
        "intervals. "
        + f"The p-values are corrected for all {len(rows)} comparisons, and the intervals are not. "
        * (len(rows) > 1)
        + "The last column is the chance that one run beats one of the baseline's."
    )
    return Table("differences", caption, _titled(columns), rows, bold)


def _arm_columns(comparison: Comparison) -> _Columns:
    name, values = comparison.arms[0]
    return [*[("Method", "")] * bool(name), *((comparison.label(key), "") for key, _ in values)]


def _arm_cells(comparison: Comparison, arm: Arm) -> list[Cell]:
    labels = [*filter(None, [arm.name]), *(label for _, label in arm.values)]
    return [comparison.sweep.labels.get(each, each) for each in labels]


def _cell(group: Group, metric: Metric) -> Cell:
    iqm = group.iqm(metric)
    return iqm if metric.has_interval or not iqm else iqm.value


def _titled(columns: _Columns) -> dict[str, str]:
    """Two labels may be alike, and must not become one column."""
    found: dict[str, str] = {}
    for title, form in columns:
        while title in found:
            title += " "
        found[title] = form
    return found


def _for_scripts(comparison: Comparison) -> Table:
    """A row for each arm on each task, under the settings' and the metrics' own names."""
    score, *further = comparison.metrics
    columns = [(score.name, ""), ("Runs", "d"), ("Failed runs", "d"), ("Failed in the runs", "")]
    columns += [*((each.name, "") for each in further), *_AGAINST_BASELINE]
    rows = [
        [
            *_raw_cells(comparison, *place),
            *(group.iqm(score), len(group.runs), group.failed, _failures(group.runs)),
            *(group.iqm(each) for each in further),
            *comparison.differences.get(place, [None] * len(_AGAINST_BASELINE)),
        ]
        for place, group in comparison.groups.items()
    ]
    return _without_empty_columns(comparison, "comparison", "", columns, rows)


def _runs(comparison: Comparison) -> Table:
    score = comparison.score
    rows = [
        [
            *_raw_cells(comparison, *place),
            *(run.planned.seed, run.member.metrics.get(score.name), _failures([run])),
            _why_it_has_no_score(run),
        ]
        for place, group in comparison.groups.items()
        for run in group.runs
    ]
    columns = [("Seed", "d"), (score.name, comparison.form(score))]
    columns += [("Failed in the run", ""), ("Why it has no score", "")]
    caption = "Every run."
    if first := comparison.runs[0].presentation:
        caption += f" The first one's page says: {first.headline}"
    return _without_empty_columns(comparison, "runs", caption, columns, rows)


def _why_it_has_no_score(run: Run) -> str | None:
    if run.presentation:
        return "Its score is missing, or not finite." if run.has_failed else None
    return run.member.cause()


def _raw_cells(comparison: Comparison, arm: Arm, task: Task) -> list[Cell]:
    labels = dict([*arm.values, *task])
    return [arm.name, *(labels[key] for key in comparison.sweep.vary)]


def _without_empty_columns(
    comparison: Comparison, name: str, caption: str, columns: _Columns, rows: list[list]
) -> Table:
    titles = [("arm", ""), *((key, "") for key in comparison.sweep.vary), *columns]
    kept = [at for at in range(len(titles)) if any(row[at] is not None for row in rows)]
    cells = [[row[at] for at in kept] for row in rows]
    return Table(name, caption, _titled([titles[at] for at in kept]), cells)


def _failures(runs: list[Run]) -> str | None:
    counts, totals = Counter[str](), Counter[str]()
    for count, of, unit in filter(None, (e.presentation.failures for e in runs if e.presentation)):
        counts[unit] += count
        totals[unit] += of
    return ", ".join(str(Failures(counts[unit], of, unit)) for unit, of in totals.items()) or None
