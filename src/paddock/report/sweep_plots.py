"""A sweep's scores, and its training curves."""

import math
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from paddock.config.sweeps import label_of
from paddock.figures import literally, new_figure, save_figure
from paddock.report.sweep import Comparison, Variant
from paddock.training.curve import score_name
from paddock.training.history import (
    CUMULATIVE,
    HISTORY_FILE,
    VALIDATION_FILE,
    History,
    read_history,
)

_POINTS_PER_CURVE, _MOST_PANELS = 60, 4
# Beyond the ten colours, a legend would not tell the lines apart.
_MOST_VARIANTS_NAMED = 10


def draw_sweep(comparison: Comparison, folder: Path) -> list[str]:
    files = save_figure(_scores(comparison), folder, "comparison")
    for stem, file in {"curves": HISTORY_FILE, "validation_curves": VALIDATION_FILE}.items():
        if curves := _curves(comparison, file):
            files += save_figure(curves, folder, stem)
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


def _curves(comparison: Comparison, file: str) -> Figure | None:
    """A panel for each column that is plotted, with a line for each run."""
    # Runs that differ only in their test share one training.
    keys = [key for key in comparison.keys if not key.startswith("evaluation.")]
    by_training = {
        (
            literally(", ".join(label_of(each.run.values[key]) for key in keys)),
            each.run.seed,
        ): each.member
        for variant in comparison.variants.values()
        for each in variant.outcomes
        if file in each.member.manifest.get("files", ())
    }
    labels = list(dict.fromkeys(label for label, _ in by_training))
    runs = [
        (labels.index(label), label, history)
        for (label, _), member in by_training.items()
        if (history := read_history(member.folder, file))
    ]
    histories = [history for *_, history in runs]
    if not (runs and (columns := _columns(comparison, file, histories))[1:]):
        return None
    across, *ups = columns
    figure, panels = new_figure(max(4 * len(ups), 6.4), 4, panels=len(ups))
    lines = {}
    for panel, up in zip(panels, ups, strict=True):
        for place, label, history in runs:
            rows = (row for row in history if {across, up} <= row.keys())
            if points := [(row.get(CUMULATIVE, row[across]), row[up]) for row in rows]:
                windows = np.array_split(np.array(points), min(len(points), _POINTS_PER_CURVE))
                means = np.array([each.mean(axis=0) for each in windows])
                style = ".-" if len(means) < 10 else "-"
                [lines[label]] = panel.plot(*means.T, style, color=f"C{place}", lw=1)
        panel.set(xlabel=literally(across), ylabel=literally(up.replace("/", " ")))
        panel.xaxis.set_major_formatter(EngFormatter())
    if keys and 0 < len(lines) <= _MOST_VARIANTS_NAMED:
        title = ", ".join(keys)
        panels[-1].legend(lines.values(), lines, title=title, frameon=False, fontsize="small")
    return figure if lines else None


def _columns(comparison: Comparison, file: str, histories: list[History]) -> list[str]:
    """The one across, and those up. Of a program's own file, the first few with numbers."""
    if file == VALIDATION_FILE and comparison.study.curve:
        return ["samples", score_name(histories[0])]
    if comparison.study.curve:
        return list(comparison.study.curve)
    found = dict.fromkeys(key for history in histories for row in history for key in row)
    return list(found)[: 1 + _MOST_PANELS]
