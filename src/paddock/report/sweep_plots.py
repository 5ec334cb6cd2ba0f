"""A sweep's scores, and its training curves."""

import math
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from paddock.figures import literally, new_figure, save_figure
from paddock.report.sweep import Comparison, Variant
from paddock.training.history import HISTORY_FILE, read_history

_POINTS_PER_CURVE = 60
# Beyond the ten colours, a legend would not tell the lines apart.
_MOST_VARIANTS_NAMED = 10


def draw_sweep(comparison: Comparison, folder: Path) -> list[str]:
    files = save_figure(_scores(comparison), folder, "comparison")
    if curves := _curves(comparison):
        files += save_figure(curves, folder, "curves")
    return files


def _label(variant: Variant) -> str:
    return literally(", ".join(variant.labels)) or "all seeds"


def _scores(comparison: Comparison) -> Figure:
    variants = list(comparison.variants.values())
    figure, [panel] = new_figure(height_in=min(1.4 + 0.5 * len(variants), 60))
    panel.use_sticky_edges = False
    for row, variant in enumerate(variants):
        scores = [each.score for each in variant.outcomes if each.score is not None]
        spread = row + np.linspace(-0.2, 0.2, len(scores) + 2)[1:-1]
        panel.plot(scores, spread, "o", color=f"C{row}", ms=4)
        value, low, high = variant.iqm or (math.nan,) * 3
        if math.isfinite(high - low):
            panel.barh(row, high - low, 0.6, low, color=f"C{row}", alpha=0.25)
        if math.isfinite(value):
            panel.vlines(value, row - 0.3, row + 0.3, "black")
    labels = [_label(each) + f"\n{each.failed} failed" * bool(each.failed) for each in variants]
    panel.set_yticks(range(len(variants)), labels)
    panel.set(xlabel=literally(comparison.score.metric), ylim=(len(variants) - 0.5, -0.5))
    panel.set_title(", ".join(comparison.keys), loc="left", fontsize="medium")
    return figure


def _curves(comparison: Comparison) -> Figure | None:
    if not comparison.study.curve:
        return None
    (across, up), (figure, [panel]), lines = comparison.study.curve, new_figure(), {}
    for place, variant in enumerate(comparison.variants.values()):
        for member in (each.member for each in variant.outcomes if each.score is not None):
            history = read_history(member.folder) if (member.folder / HISTORY_FILE).exists() else []
            if points := [(row[across], row[up]) for row in history if up in row]:
                windows = np.array_split(np.array(points), min(len(points), _POINTS_PER_CURVE))
                means = np.array([each.mean(axis=0) for each in windows])
                style = ".-" if len(means) < 10 else "-"
                [lines[_label(variant)]] = panel.plot(*means.T, style, color=f"C{place}", lw=1)
    panel.set(xlabel=across, ylabel=up.replace("/", " "))
    panel.xaxis.set_major_formatter(EngFormatter())
    if comparison.keys and 0 < len(lines) <= _MOST_VARIANTS_NAMED:
        title = ", ".join(comparison.keys)
        panel.legend(lines.values(), lines, title=title, frameon=False, fontsize="small")
    return figure if lines else None
