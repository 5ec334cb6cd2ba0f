"""A table as text, as CSV and as LaTeX."""

import csv
import io
import math
import re
import textwrap

from paddock.studies.presentation import Cell, Interval, Table

_LATEX = {
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    # After a row's end, a bracket or a star would be read as its argument.
    **{sign: f"{{{sign}}}" for sign in "[*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
    "∞": r"$\infty$",
    "\n": " ",
}


def shown(cell: Cell, form: str) -> str:
    if isinstance(cell, Interval):
        value, low, high = (shown(each, form) for each in cell)
        is_told = math.isfinite(cell.low) or math.isfinite(cell.high)
        return f"{value} ({low} to {high})" if is_told else value
    if cell is None or isinstance(cell, str):
        return cell or ""
    if math.isinf(cell):
        return "∞" if cell > 0 else "-∞"
    return format(cell, form)


def shown_rows(table: Table) -> list[list[str]]:
    return [list(map(shown, row, table.columns.values())) for row in table.rows]


def as_text(table: Table) -> str:
    rows = [list(table.columns), *shown_rows(table)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    aligners = [str.rjust if form else str.ljust for form in table.columns.values()]
    lines = (
        "  ".join(
            align(cell, width) for align, cell, width in zip(aligners, row, widths, strict=True)
        )
        for row in rows
    )
    return "\n".join([textwrap.fill(table.caption, 100), *(f"  {e}".rstrip() for e in lines)])


def as_csv(table: Table) -> str:
    """Numbers in full. An interval takes three columns."""
    columns: dict[str, list[Cell]] = {}
    for place, title in enumerate(table.columns):
        cells = [row[place] for row in table.rows]
        columns[title] = [each.value if isinstance(each, Interval) else each for each in cells]
        if any(isinstance(each, Interval) for each in cells):
            for end in ("low", "high"):
                columns[f"{title}: {end}"] = [getattr(each, end, None) for each in cells]
    text = io.StringIO()
    rows = [list(columns), *zip(*columns.values(), strict=True)]
    csv.writer(text).writerows(map(_no_formula, row) for row in rows)
    return text.getvalue()


def _no_formula(cell: Cell) -> Cell:
    """A spreadsheet would run such a text."""
    is_formula = isinstance(cell, str) and re.match(r"[=@]|[+-](?![\d.e+-]+$)", cell)
    return f"'{cell}" if is_formula else cell


def as_latex(table: Table) -> str:
    def line(cells: list[str]) -> str:
        return "    " + " & ".join(map(_escaped, cells)) + r" \\"

    alignment = "".join("r" if form else "l" for form in table.columns.values())
    return "\n".join(
        [
            r"% It needs \usepackage{booktabs}.",
            r"\begin{table}",
            r"  \centering",
            rf"  \caption{{{_escaped(table.caption)}}}",
            rf"  \begin{{tabular}}{{{alignment}}}",
            r"    \toprule",
            line(list(table.columns)),
            r"    \midrule",
            *map(line, shown_rows(table)),
            r"    \bottomrule",
            r"  \end{tabular}",
            "\\end{table}\n",
        ]
    )


def _escaped(text: str) -> str:
    return re.sub(r"(?<![\w}])-(?=\d|\$)", "$-$", text.translate(str.maketrans(_LATEX)))
