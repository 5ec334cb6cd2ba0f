"""A search's history, and its scores by setting."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from paddock.config.search import Trial
from paddock.config.sweeps import label_of
from paddock.figures import literally, new_figure, save_figure
from paddock.report.search import SearchResult

_COLOURS = {"complete": "C0", "pruned": "silver"}
_SETTINGS_PER_FIGURE = 4


def draw_search(result: SearchResult, folder: Path) -> list[str]:
    if not (scored := [each for each in result.trials if each.score is not None]):
        return []
    files = save_figure(_history(result, scored), folder, "search_history")
    return files + save_figure(_by_setting(result, scored), folder, "search_settings")


def _history(result: SearchResult, scored: list[Trial]) -> Figure:
    has_curves = any(each.curve for each in scored)
    figure, panels = new_figure(5 + 4.5 * has_curves, 4, 1 + has_curves, share_y=True)
    for state, colour in _COLOURS.items():
        if own := [each for each in scored if each.state == state]:
            places = [each.number for each in own], [each.score or 0 for each in own]
            panels[0].plot(*places, "o", color=colour, label=state)
        for trial in own if has_curves else ():
            order = 2 + (state == "complete")
            panels[1].plot(*np.transpose(trial.curve), color=colour, lw=1, zorder=order)
    if complete := [each for each in scored if each.state == "complete"]:
        best = np.minimum if result.comparison.score.lower_is_better else np.maximum
        so_far = best.accumulate([each.score or 0 for each in complete])
        numbers = [*(each.number for each in complete), result.trials[-1].number]
        panels[0].step(numbers, [*so_far, so_far[-1]], "C1", where="post", label="best so far")
    panels[0].set(xlabel="trial", ylabel=literally(result.criterion))
    panels[0].xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.legend(loc="outside upper left", ncols=3, frameon=False)
    for panel in panels[1:]:
        panel.set_xlabel("samples")
        panel.xaxis.set_major_formatter(EngFormatter())
    return figure


def _by_setting(result: SearchResult, scored: list[Trial]) -> Figure:
    """Of those that mattered most."""
    keys = list(result.importances or result.search.space)[:_SETTINGS_PER_FIGURE]
    figure, panels = new_figure(2 + 2.6 * len(keys), 3.4, len(keys), share_y=True)
    for panel, key in zip(panels, keys, strict=True):
        given = result.search.space[key]
        values = [each.values[key] for each in scored]
        if given.choices:
            values = list(map(given.choices.index, values))
            labels = [literally(label_of(each)) for each in given.choices]
            panel.set_xticks(range(len(labels)), labels)
            panel.set_xlim(-0.5, len(labels) - 0.5)
        colours = [_COLOURS[each.state] for each in scored]
        panel.scatter(values, [each.score or 0 for each in scored], c=colours)
        if given.log:
            panel.set_xscale("log")
        panel.set_xlabel(literally(result.comparison.label(key)))
    panels[0].set_ylabel(literally(result.criterion))
    return figure
