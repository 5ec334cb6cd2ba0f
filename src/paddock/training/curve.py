"""The learning curve."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from paddock.figures import new_figure
from paddock.training.history import History

_ENDING = "ending/"
_WINDOWS_PER_RUN = 25


def plot_learning_curve(history: History, title: str) -> Figure:
    """The return and, if the environment reports an `ending`, how episodes end."""
    rows = [row for row in history if "episode/return" in row]
    samples, counts = ([row[key] for row in rows] for key in ("samples", "episode/count"))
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
    if endings:
        labels = [key.removeprefix(_ENDING).replace("_", " ") for key in endings]
        panels[1].stackplot(samples, [100 * smoothed(key) for key in endings], labels=labels)
        panels[1].set(ylabel="how they ended (%)", ylim=(0, 100))
        panels[1].legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, reverse=True)
    for panel in panels:
        panel.set(xlabel="samples", xlim=(0, history[-1]["samples"]))
        panel.xaxis.set_major_formatter(EngFormatter())
    return figure
