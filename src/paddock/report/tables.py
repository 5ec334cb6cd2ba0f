"""A table as text, as CSV and as LaTeX."""

import csv
import io
import itertools
import math
import re
import textwrap

from paddock.studies.presentation import Cell, Interval, Table

# pdfLaTeX takes these only as formulas.
_SIGNS = "αβγδεζηθκλμνξπρστφχψωΔΣΩ≤≥→≈"
_SIGN_NAMES = (
    "alpha beta gamma delta epsilon zeta eta theta kappa lambda mu nu xi pi rho sigma tau phi chi "
    "psi omega Delta Sigma Omega leq geq rightarrow approx"
)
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
    **{sign: f"$\\{name}$" for sign, name in zip(_SIGNS, _SIGN_NAMES.split(), strict=True)},
}
# Characters in a row that fit on a page, in each size of type.
_SIZES = {60: "", 78: r"\small", 92: r"\scriptsize"}
_TERMINAL_WIDTH = 100
# Columns of prose are wrapped to no fewer characters than these.
_NARROWEST_IN_TEXT, _NARROWEST_IN_LATEX = 22, 15


def shown(cell: Cell, form: str) -> str:
    if isinstance(cell, Interval):
        value, low, high = (shown(each, form) for each in cell)
        is_told = math.isfinite(cell.low) or math.isfinite(cell.high)
        return f"{value} ({low} to {high})" if is_told else value
    if cell is None or isinstance(cell, str):
        return cell or ""
    if math.isnan(cell):
        return ""
    if math.isinf(cell):
        return "∞" if cell > 0 else "-∞"
    return format(cell, form)


def shown_rows(table: Table) -> list[list[str]]:
    return [list(map(shown, row, table.columns.values())) for row in table.rows]


def _lines_of_cells(table: Table, width: int, narrowest: int) -> list[list[list[str]]]:
    """By row and column. Columns of prose are wrapped, if the table would otherwise be too wide."""
    rows = shown_rows(table)
    widths = _widths(rows) if rows else []
    forms = table.columns.values()
    prose = [e for e, form in zip(widths, forms, strict=False) if e > narrowest and not form]
    room = width - 2 * len(widths) - (sum(widths) - sum(prose))
    most = width if sum(prose) <= room else max(room // max(len(prose), 1), narrowest)
    return [
        [[cell] if form else _wrapped(cell, most) for cell, form in zip(row, forms, strict=True)]
        for row in rows
    ]


def _wrapped(text: str, width: int) -> list[str]:
    if len(text) <= width:
        return [text]
    return textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False)


def _side_by_side(cells: list[list[str]]) -> list[list[str]]:
    return list(map(list, itertools.zip_longest(*cells, fillvalue="")))


def _header_lines(table: Table, lines: list[list[str]], width: int) -> list[list[str]]:
    """Titles are wrapped to their columns' width, if the table would otherwise be too wide."""
    columns = list(zip(table.columns, *lines, strict=True))
    if sum(max(map(len, each)) + 2 for each in columns) <= width:
        return [list(table.columns)]
    titles = [
        textwrap.wrap(title, max([6, *map(len, cells)]), break_long_words=False)
        for title, *cells in columns
    ]
    return _side_by_side([each[::-1] for each in titles])[::-1]


def _widths(rows: list[list[str]]) -> list[int]:
    return [max(map(len, column)) for column in zip(*rows, strict=True)]


def as_text(table: Table) -> str:
    cells = _lines_of_cells(table, _TERMINAL_WIDTH, _NARROWEST_IN_TEXT)
    rows = [line for row in cells for line in _side_by_side(row)]
    rows = [*_header_lines(table, rows, _TERMINAL_WIDTH), *rows]
    widths = _widths(rows)
    aligners = [str.rjust if form else str.ljust for form in table.columns.values()]
    lines = (
        "  ".join(
            align(cell, width) for align, cell, width in zip(aligners, row, widths, strict=True)
        )
        for row in rows
    )
    indent = "  " * bool(table.caption)
    return "\n".join(
        [*textwrap.wrap(table.caption, _TERMINAL_WIDTH), *((indent + e).rstrip() for e in lines)]
    )


def as_csv(table: Table) -> str:
    """Numbers in full. An interval takes three columns."""
    table, columns = table.for_scripts or table, dict[str, list[Cell]]()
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


def as_latex(table: Table, owner: str) -> str:
    """Its label is `tab:OWNER-NAME`."""

    def line(cells: list[str], row: int = -1) -> str:
        texts = (
            rf"\textbf{{\boldmath {each}}}" if each and (row, at) in table.bold else each
            for at, each in enumerate(map(_escaped, cells))
        )
        return "    " + " & ".join(texts) + r" \\"

    label = re.sub(r"[^\w.-]+", "-", f"{owner}-{table.name}", flags=re.ASCII)
    cells = _lines_of_cells(table, max(_SIZES), _NARROWEST_IN_LATEX)
    body = [(row, each) for row, own in enumerate(cells) for each in _side_by_side(own)]
    header = _header_lines(table, lines := [each for _, each in body], min(_SIZES))
    width = sum(each + 2 for each in _widths([*header, *lines]))
    size = next((size for most, size in _SIZES.items() if width <= most), r"\tiny")
    alignment = "".join("r" if form else "l" for form in table.columns.values())
    return "\n".join(
        [
            r"% It needs \usepackage{booktabs}.",
            r"\begin{table}",
            rf"  \centering{size}",
            *[r"  \setlength{\tabcolsep}{3pt}"] * bool(size),
            rf"  \caption{{{_escaped(table.caption)}}}",
            rf"  \label{{tab:{label}}}",
            rf"  \begin{{tabular}}{{{alignment}}}",
            r"    \toprule",
            *map(line, header),
            r"    \midrule",
            *(line(each, row) for row, each in body),
            r"    \bottomrule",
            r"  \end{tabular}",
            "\\end{table}\n",
        ]
    )


def _escaped(text: str) -> str:
    return re.sub(r"(?<![\w}])-(?=\d|\$)", "$-$", text.translate(str.maketrans(_LATEX)))
