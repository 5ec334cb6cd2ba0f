"""A sweep's scores, its performance profiles and its training curves."""

import math
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from paddock.figures import literally, new_figure, save_figure
from paddock.planning.arms import Arm
from paddock.report.curves import overlaid
from paddock.report.sweep import Comparison, Group
from paddock.training.history import HISTORY_FILE, VALIDATION_FILE

CURVES = {"curves": HISTORY_FILE, "validation_curves": VALIDATION_FILE}
_MOST_TASKS_SIDE_BY_SIDE = 4


def draw_sweep(comparison: Comparison, folder: Path) -> list[str]:
    figures: dict[str, Figure | None] = {"comparison": _scores(comparison)}
    if len(comparison.tasks) > 1 and len(comparison.arms) > 1 and not comparison.unfinished:
        figures["profiles"] = _profiles(comparison)
    runs = [
        (_training_of(comparison, group), run.member)
        for group in comparison.groups.values()
        for run in group.runs
    ]
    figures |= {stem: overlaid(comparison.study, runs, file) for stem, file in CURVES.items()}
    return [name for stem, e in figures.items() if e for name in save_figure(e, folder, stem)]


def _training_of(comparison: Comparison, group: Group) -> str:
    trained_on = tuple(each for each in group.task if not each[0].startswith("evaluation."))
    return comparison.name_of(group.arm, trained_on)


def _scores(comparison: Comparison) -> Figure:
    """A panel for each task, or with many tasks a row for each arm on each."""
    arms, tasks, groups = comparison.arms, comparison.tasks, comparison.groups
    by_panel = [[groups[arm, task] for arm in arms] for task in tasks]
    if is_stacked := len(tasks) > _MOST_TASKS_SIDE_BY_SIDE or len(arms) == 1:
        by_panel = [[group for each in by_panel for group in each]]
    height_in = min(1.4 + 0.5 * len(by_panel[0]), 60)
    figure, panels = new_figure(4 + 3 * len(by_panel), height_in, len(by_panel), share_y=True)
    for panel, shown in zip(panels, by_panel, strict=True):
        panel.use_sticky_edges = False
        for row, group in enumerate(shown):
            colour = f"C{arms.index(group.arm)}"
            scores = list(filter(math.isfinite, group.scores(comparison.score)))
            spread = row + np.linspace(-0.2, 0.2, len(scores) + 2)[1:-1]
            panel.plot(scores, spread, "o", color=colour, ms=4)
            value, low, high = group.iqm(comparison.score) or (math.nan,) * 3
            if math.isfinite(high - low):
                panel.barh(row, high - low, 0.6, low, color=colour, alpha=0.25)
            if math.isfinite(value):
                panel.vlines(value, row - 0.3, row + 0.3, "black")
            if group.failed:
                at_left = panel.get_yaxis_transform()
                panel.text(0.01, row + 0.45, f"{group.failed} failed", c="C3", transform=at_left)
        panel.set_xlabel(literally(comparison.label(comparison.score.name)))
        if not is_stacked:
            panel.set_title(literally(comparison.name_of(shown[0].task)), fontsize="medium")
    names = [comparison.name_of(e.arm, e.task if is_stacked else ()) for e in by_panel[0]]
    panels[0].set_yticks(range(len(names)), [literally(each) or "all seeds" for each in names])
    panels[0].set_ylim(len(names) - 0.5, -0.5)
    return figure


def normalised_scores(comparison: Comparison) -> dict[Arm, np.ndarray]:
    """Of all runs. On each task, the worst finished run has 0 and the best 1."""
    sign = -1 if comparison.score.lower_is_better else 1
    by_task = []
    for task in comparison.tasks:
        groups = (comparison.groups[arm, task] for arm in comparison.arms)
        scores = sign * np.array([each.scores(comparison.score) for each in groups], float)
        if (finite := scores[np.isfinite(scores)]).size:
            span = np.ptp(finite)
            scores = (scores - finite.min()) / span if span else scores - finite.min() + 1
        by_task.append(scores)
    return dict(zip(comparison.arms, np.concatenate(by_task, axis=1), strict=True))


def _profiles(comparison: Comparison) -> Figure:
    figure, [panel] = new_figure(6.4, 4)
    thresholds = np.linspace(0, 1, 501)
    for arm, scores in normalised_scores(comparison).items():
        shares = (scores >= thresholds[:, None]).mean(axis=1)
        panel.plot(thresholds, shares, label=literally(comparison.name_of(arm)))
    panel.set(xlabel="normalised score", ylabel="share of runs that reach it", ylim=(-0.02, 1.02))
    panel.legend(frameon=False, fontsize="small")
    return figure
