"""Plots that look alike in every study. Each is saved as a PNG for pages, and a PDF for papers."""

from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from paddock.files import atomic_write

# Publishers refuse matplotlib's default, Type 3 fonts.
_TRUE_TYPE = 42


def new_figure(
    width_in: float = 7, height_in: float = 4.4, panels: int = 1, *, share_y: bool = False
) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(width_in, height_in), dpi=120, layout="constrained")
    row = list(figure.subplots(1, panels, sharey=share_y, squeeze=False)[0])
    for panel in row:
        panel.spines[["top", "right"]].set_visible(False)
    return figure, row


def literally(text: str) -> str:
    """For a user's text in a label, where dollar signs would begin a formula."""
    return text.replace("$", r"\$")


def save_figure(figure: Figure, folder: Path, stem: str) -> list[str]:
    """Returns the names of the files."""
    with atomic_write(folder / f"{stem}.png") as file:
        figure.savefig(file, format="png")
    with (
        atomic_write(folder / f"{stem}.pdf") as file,
        matplotlib.rc_context({"pdf.fonttype": _TRUE_TYPE}),
    ):
        figure.savefig(file, format="pdf", metadata={"CreationDate": None})
    return [f"{stem}.png", f"{stem}.pdf"]
