"""`paddock compare`: two experiments side by side."""

import json
from pathlib import Path
from typing import Annotated

import typer

from paddock.cli.options import AsJson, Name
from paddock.errors import InputError


def compare(
    first: Name,
    second: Name,
    output: Annotated[
        Path | None, typer.Option(help="A folder for the plots. Default: results/FIRST/compared/.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show the settings and code that differ, and both's metrics. Plot their curves together."""
    from paddock.planning.adopting import adopt_earlier_results
    from paddock.report.differences import differences, draw_curves, format_differences
    from paddock.report.members import finished_member

    if first == second:
        raise InputError(f"Name another experiment to compare {first} with.")
    adopt_earlier_results()
    one, other = finished_member(first), finished_member(second)
    found = differences(one, other)
    plots = list(map(str, draw_curves(one, other, output or one.folder / "compared")))
    if as_json:
        print(json.dumps({"experiments": [first, second], **found, "plots": plots}, indent=2))
    else:
        print(format_differences([first, second], found))
        print(*(f"Curves: {each}\n" for each in plots), sep="", end="")
