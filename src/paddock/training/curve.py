"""The learning curve, and that of the held-out scores."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from paddock.figures import new_figure
from paddock.training.history import CUMULATIVE, History, score_name

_ENDING = "ending/"
_WINDOWS_PER_RUN = 25


def _samples_of(row: dict[str, float]) -> float:
    return row[CUMULATIVE] if CUMULATIVE in row else row["samples"]


def _shade_ancestors(panel: Axes, history: History) -> None:
    if before := _samples_of(history[0]) - history[0]["samples"]:
        panel.axvspan(0, before, color="grey", alpha=0.15, lw=0)
        panel.set_title("Shaded: the training before init_from", loc="left", fontsize="small")


def plot_learning_curve(history: History, title: str, ancestors: History) -> Figure:
    """The return and, if the environment reports an `ending`, how episodes end."""
    rows = [row for row in history if "episode/return" in row]
    samples, counts = list(map(_samples_of, rows)), [row["episode/count"] for row in rows]
    window = np.ones(max(len(rows) // _WINDOWS_PER_RUN, 1))

    def smoothed(key: str) -> np.ndarray:
        totals = np.multiply([row.get(key, 0) for row in rows], counts)
        return np.convolve(totals, window, "same") / np.convolve(counts, window, "same")

    endings = sorted({key for row in rows for key in row if key.startswith(_ENDING)})
    figure, panels = new_figure(11, 4, panels=2) if endings else new_figure()
    figure.suptitle(title)
    panels[0].set_ylabel("return")
    if rows:
        panels[0].plot(samples, [row["episode/return"] for row in rows], ".", alpha=0.3, ms=4)
        panels[0].plot(samples, smoothed("episode/return"), color="C0")
    else:
        panels[0].set_title("No episode ended during training.")
    if ancestors:
        returns = [row["episode/return"] for row in ancestors]
        panels[0].plot(list(map(_samples_of, ancestors)), returns, color="grey")
    _shade_ancestors(panels[0], history)
    if endings:
        labels = [key.removeprefix(_ENDING).replace("_", " ") for key in endings]
        panels[1].stackplot(samples, [100 * smoothed(key) for key in endings], labels=labels)
        panels[1].set(ylabel="how they ended (%)", ylim=(0, 100))
        panels[1].legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, reverse=True)
    for panel in panels:
        panel.set(xlabel="samples", xlim=(0, _samples_of(history[-1])))
        panel.xaxis.set_major_formatter(EngFormatter())
    return figure


def plot_validation(validations: History) -> Figure:
    name, (figure, [panel]) = score_name(validations), new_figure()
    samples, scores = list(map(_samples_of, validations)), [row[name] for row in validations]
    best = max(range(len(scores)), key=lambda at: (scores[at], at))
    figure.suptitle("Held-out episodes, with a star for model_best")
    panel.plot(samples, scores, ".-")
    panel.plot(samples[best], scores[best], "*", ms=14, color="C1")
    panel.set(xlabel="samples", ylabel=name.replace("_", " "), xlim=(0, None))
    panel.xaxis.set_major_formatter(EngFormatter())
    _shade_ancestors(panel, validations)
    return figure
