"""The training curves of several runs, in one figure."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from paddock.figures import literally, new_figure
from paddock.report.members import Member
from paddock.studies.study import Study
from paddock.training.history import CUMULATIVE, VALIDATION_FILE, History, read_history, score_name

_POINTS_PER_CURVE, _MOST_PANELS = 60, 4
# Beyond the ten colours, a legend would not tell the lines apart.
_MOST_NAMED = 10


def overlaid(study: Study, runs: Sequence[tuple[str, Member]], file: str) -> Figure | None:
    """A panel for each column that is plotted. Runs with one label have one colour."""
    having = [(e, run) for e, run in runs if file in run.manifest.get("files", ())]
    # Runs that differ only in their test share one training.
    distinct = {(label, run.manifest["checksums"].get(file)): run for label, run in having}
    curves = [(label, read_history(run.folder, file)) for (label, _), run in distinct.items()]
    curves = [(label, history) for label, history in curves if history]
    if not (curves and (columns := _columns(study, file, [each for _, each in curves]))[1:]):
        return None
    across, *ups = columns
    labels = list(dict.fromkeys(label for label, _ in runs))
    figure, panels = new_figure(max(4 * len(ups), 6.4), 4, panels=len(ups))
    lines = {}
    for panel, up in zip(panels, ups, strict=True):
        for label, history in curves:
            rows = (row for row in history if {across, up} <= row.keys())
            if points := [(row.get(CUMULATIVE, row[across]), row[up]) for row in rows]:
                windows = np.array_split(np.array(points), min(len(points), _POINTS_PER_CURVE))
                means = np.array([each.mean(axis=0) for each in windows])
                style, colour = ".-" if len(means) < 10 else "-", f"C{labels.index(label)}"
                [lines[literally(label)]] = panel.plot(*means.T, style, color=colour, lw=1)
        panel.set(xlabel=literally(across), ylabel=literally(up.replace("/", " ")))
        panel.xaxis.set_major_formatter(EngFormatter())
    if any(lines) and len(lines) <= _MOST_NAMED:
        panels[-1].legend(lines.values(), lines, frameon=False, fontsize="small")
    return figure if lines else None


def _columns(study: Study, file: str, histories: list[History]) -> list[str]:
    """The one across, and those up. Of a program's own file, the first few with numbers."""
    if file == VALIDATION_FILE and study.curve:
        return ["samples", score_name(histories[0])]
    if study.curve:
        return list(study.curve)
    found = dict.fromkeys(key for history in histories for row in history for key in row)
    return list(found)[: 1 + _MOST_PANELS]
