"""The lineage tree, and by generation the fitness, learning speed, stability and efficiency."""

from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from paddock.figures import new_figure
from paddock.studies.morphology.measures import (
    Curves,
    cost_of_work,
    samples_to_reach,
    upper_quartile,
)
from paddock.studies.morphology.records import Outcome, mean_fitness, survivors

Generations = Sequence[Sequence[Outcome]]


def _figure(panels: int, height: float = 4) -> tuple[Figure, list[Axes]]:
    figure, axes = new_figure(3 + 4.5 * panels, height, panels)
    axes[-1].set_xlabel("generation")
    axes[-1].xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure, axes


def plot_fitness(generations: Generations) -> Figure:
    figure, [panel] = _figure(1)
    for number, bodies in enumerate(generations):
        spread = number + np.linspace(-0.2, 0.2, len(bodies) + 2)[1:-1]
        fitness = np.array([each.get("fitness", np.nan) for each in bodies])
        panel.plot(spread, fitness, ".", color="C0", alpha=0.4, label=None if number else "a body")
        failed = spread[np.isnan(fitness)]
        panel.plot(
            failed, np.zeros(len(failed)), "x", color="C3", label=None if number else "failed"
        )
    panel.plot(list(map(mean_fitness, generations)), "o-", color="C1", markersize=3, label="mean")
    panel.set(ylabel="fitness in evaluation episodes")
    panel.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
    return figure


def rows_of(bodies: Sequence[Outcome]) -> dict[str, int]:
    """A row for each, such that no branches cross. A body's last child carries its row on."""
    children: dict[str | None, list[str]] = {}
    for each in bodies:
        children.setdefault(each["parent"], []).append(each["id"])
    rows: dict[str, int] = {}
    row, waiting = 0, list(children[None])
    while waiting:
        rows[body := waiting.pop()] = row
        waiting += children.get(body, [])
        row += body not in children
    return rows


def plot_lineage(generations: Generations, champion: Outcome) -> Figure:
    bodies = [each for generation in generations for each in generation]
    rows = rows_of(bodies)
    places = {each["id"]: (each["generation"], rows[each["id"]]) for each in bodies}
    branches = {
        each["id"]: [start := places[each["parent"]], (start[0], end[1]), end]
        for each in bodies
        if each["parent"] and (end := places[each["id"]])
    }
    figure, [panel] = _figure(1, height=7)
    thinning = min(1, 200 / len(bodies)) ** 0.5
    panel.add_collection(LineCollection(list(branches.values()), colors="0.7", linewidths=thinning))
    line = [branches[each] for each in champion["lineage"].split("/")[1:]]
    panel.add_collection(LineCollection(line, colors="C3", label="the champion's line"))
    alive = survivors(bodies)
    at, fitness = np.array([places[e["id"]] for e in alive]), [e["fitness"] for e in alive]
    dots = panel.scatter(at[:, 0], at[:, 1], c=fitness, s=22 * thinning**2, zorder=3)
    panel.plot(*places[champion["id"]], "*", color="C3", markersize=14, zorder=4)
    panel.set(yticks=[])
    panel.spines["left"].set_visible(False)
    figure.legend(frameon=False, loc="outside upper left")
    figure.colorbar(dots, label="fitness", shrink=0.6)
    return figure


def plot_learning(generations: Generations, curves: Sequence[Sequence[Curves]]) -> Figure:
    """The Baldwin effect: later generations need less of their life to get as good as founders.

    `curves` are those of each generation's survivors. The others count as never getting there.
    """
    figure, [left, right] = _figure(2)
    colours = ScalarMappable(Normalize(0, max(len(curves) - 1, 1)), colormaps["viridis"])
    for number, own in enumerate(curves):
        if own:
            tasks = np.ma.masked_invalid(np.array([each["task"] for each in own], float))
            left.plot(
                own[0]["samples"], tasks.mean(axis=0), color=colours.to_rgba(np.array(number))
            )
    left.set(xlabel="samples of a lifetime", ylabel="mean fitness in training episodes")
    left.xaxis.set_major_formatter(EngFormatter())
    figure.colorbar(colours, ax=left, label="generation", ticks=MaxNLocator(integer=True))

    if (level := upper_quartile(generations[0])) is None:
        right.set_title("No founder finished a training episode.")
        return figure
    medians = []
    never = 1.1 * max(each["samples"][-1] for own in curves for each in own)
    for number, (bodies, own) in enumerate(zip(generations, curves, strict=True)):
        needed = [samples_to_reach(level, each) for each in own] + [never] * (
            len(bodies) - len(own)
        )
        spread = number + np.linspace(-0.2, 0.2, len(bodies) + 2)[1:-1]
        right.plot(spread, np.minimum(needed, never), ".", color="C0", alpha=0.4)
        medians.append(min(np.quantile(needed, 0.5, method="higher"), never))
    right.plot(medians, "o-", color="C1", markersize=3, label="median")
    right.text(1, never, " never", transform=right.get_yaxis_transform(), va="center", color="0.4")
    right.set(ylabel="samples needed", ylim=(0, 1.05 * never))
    right.set_title(f"To reach {level:,.0f}, the founders' upper quartile", fontsize="medium")
    right.yaxis.set_major_formatter(EngFormatter())
    right.legend(frameon=False, loc="lower left")
    return figure


def plot_mechanics(generations: Generations, stable_percents: Sequence[float]) -> Figure:
    figure, [left, right] = _figure(2)
    left.plot(stable_percents, "o-", markersize=3)
    left.set(xlabel="generation", ylabel="passively stable bodies (%)", ylim=(-2, 102))
    left.xaxis.set_major_locator(MaxNLocator(integer=True))
    right.plot(list(map(cost_of_work, generations)), "o-", markersize=3)
    right.set(ylabel="cost of work", ylim=(0, None))
    return figure
