"""Bounds and test cost against the number of environments."""

from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, ScalarFormatter

from paddock.figures import new_figure

_LINES = {
    "quadratic": ("quadratic bound", "C2:"),
    "mcallester": ("McAllester bound", "C4--"),
    "kl_inverse": ("kl-inverse bound", "C0.-"),
    "test": ("test cost", "C1.-"),
}


def plot_bounds(
    curve: list[dict[str, Any]], untrained_cost: float | None, delta: float, title: str
) -> Figure:
    figure, [panel] = new_figure()
    sizes = [point["environments"] for point in curve]
    for key, (label, style) in _LINES.items():
        values = [point[key] for point in curve]
        panel.plot(sizes, values, style, label=f"{label}: {values[-1]:.3f}")
    if untrained_cost is not None:
        label = f"untrained prior's cost: {untrained_cost:.3f}"
        panel.axhline(untrained_cost, color="grey", lw=1, label=label)
    panel.set(title=f"{title}, δ = {delta:g}", xlabel="environments", ylabel="cost", xscale="log")
    panel.set_ylim(0, min(panel.get_ylim()[1], 1.02))
    panel.xaxis.set(major_formatter=ScalarFormatter(), minor_formatter=NullFormatter())
    figure.legend(loc="outside lower center", ncols=3, frameon=False, fontsize="small")
    return figure
