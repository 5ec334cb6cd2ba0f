"""The fitness plot, and the drawing of a NEAT network."""

from collections import defaultdict
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from paddock.figures import new_figure
from paddock.studies.neuroevolution.policies.model import Model
from paddock.training.history import History

_POSITIVE, _NEGATIVE = "#2166ac", "#b2182b"
_NODE_PT = 22
Link = tuple[int, int, float]
"""From a slot, to a slot, with a weight."""


def plot_fitness(history: History, test_return: float, target: float | None, title: str) -> Figure:
    def curve(key: str) -> np.ndarray:
        points = [(row["generation"], row[key]) for row in history if key in row]
        return np.reshape(points, (-1, 2)).T

    figure, [panel] = new_figure()
    generations, best = curve("return/best")
    worst, dots = curve("return/worst")[1], "." if len(history) < 30 else ""
    panel.fill_between(generations, worst, best, alpha=0.15, lw=0, label="worst to best")
    panel.plot(*curve("return/mean"), f"C0{dots}-", label="mean")
    panel.plot(*curve("return/validation"), "C1o", ms=4, label="champion, validated")
    panel.plot(generations[-1], test_return, "C3*", ms=12, label=f"test: {test_return:.1f}")
    if target is not None:
        panel.axhline(target, color="grey", ls=":", lw=1, label="target")
    panel.set(title=title, xlabel="generation", ylabel="return")
    panel.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    figure.legend(loc="outside lower center", ncols=5, frameon=False, fontsize="small")
    return figure


def draw_network(model: Model, title: str) -> Figure:
    """From left to right. It leaves out what cannot reach an output."""
    design, links = model.design, _links_that_matter(model)
    columns = _columns(model, links)
    tallest = max(map(len, columns))
    size = min(3 + 1.3 * len(columns), 30), min(2 + 0.5 * tallest, 30)
    figure, [panel] = new_figure(*size)
    places = {
        slot: (x, -(y + 0.5) / len(column))
        for x, column in enumerate(columns)
        for y, slot in enumerate(column)
    }
    heaviest = max((abs(weight) for *_, weight in links), default=0) or 1
    for source, target, weight in links:
        colour, width = _POSITIVE if weight > 0 else _NEGATIVE, 0.4 + 3 * abs(weight) / heaviest
        _draw_link(panel, places[source], places[target], colour, width)
    for slot, (x, y) in places.items():
        label, colour = "", "#fee090"
        if slot < design.inputs:
            label, colour = str(slot), "#bbbbbb" if slot in design.hidden_inputs else "white"
        elif slot < design.inputs + design.outputs:
            label, colour = str(slot - design.inputs), "#c7e9c0"
        panel.plot(x, y, "o", ms=_NODE_PT, mfc=colour, mec="black", zorder=3)
        panel.text(x, y, label, ha="center", va="center", zorder=4)
    key = "Blue excites, red inhibits." + " Grey inputs read zero." * bool(design.hidden_inputs)
    panel.set(title=title, xlabel=key, xlim=(-0.5, len(columns) - 0.5), ylim=(-1.05, 0.05))
    panel.set_xticks([0, len(columns) - 1], ["inputs", "outputs"])
    panel.set(yticks=[], frame_on=False)
    panel.tick_params(length=0)
    return figure


def _draw_link(panel: Any, start: Any, end: Any, colour: str, width: float) -> None:
    if start == end:
        ring = {"ms": _NODE_PT + 10, "mfc": "none", "mec": colour, "mew": width}
        panel.plot(*start, "o", alpha=0.7, **ring)
        return
    # One that skips a column, or goes back, bends around the nodes on its way.
    bend = 0 if end[0] - start[0] == 1 else 0.12 if end[0] > start[0] else 0.35
    gap = {"shrinkA": _NODE_PT / 2, "shrinkB": _NODE_PT / 2 + 1}
    look = {"arrowstyle": "-|>", "connectionstyle": f"arc3,rad={bend}", "alpha": 0.7, **gap}
    panel.annotate("", end, start, arrowprops={"color": colour, "lw": width, **look})


def _links_that_matter(model: Model) -> list[Link]:
    nodes, design = model.genes["nodes"], model.design
    targets = np.repeat(nodes["slot"], nodes["links"]).tolist()
    pairs = zip(model.genes["links"].tolist(), targets, strict=True)
    links = [(source, target, weight) for (source, weight), target in pairs]
    needed = set(range(design.inputs, design.inputs + design.outputs))
    while more := {source for source, target, _ in links if target in needed} - needed:
        needed |= more
    return [link for link in links if link[1] in needed]


def _columns(model: Model, links: list[Link]) -> list[list[int]]:
    """A hidden node's column is given by its shortest way to an output."""
    inputs, sources = model.design.inputs, defaultdict(set)
    for source, target, _ in links:
        sources[target].add(source)
    columns = [list(range(inputs, inputs + model.design.outputs))]
    placed = set(range(inputs + model.design.outputs))
    while column := sorted({each for slot in columns[0] for each in sources[slot]} - placed):
        columns.insert(0, column)
        placed.update(column)
    return [list(range(inputs)), *columns]
