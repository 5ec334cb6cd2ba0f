"""`paddock list`: the experiments that have run."""

import json
from typing import Annotated

import typer

from paddock.cli.options import AsJson
from paddock.store.builds import experiment_folders, without_runs
from paddock.store.steps import RESULTS


def list_experiments(
    runs: Annotated[bool, typer.Option("--runs", help="Also each run of a sweep.")] = False,
    as_json: AsJson = False,
) -> None:
    """A row for each experiment that has run, with its state, score, cost and age."""
    from paddock.planning.adopting import adopt_earlier_results
    from paddock.report.listing import format_rows, row_of
    from paddock.report.status import read_statuses

    adopt_earlier_results()
    folders = experiment_folders() if runs else without_runs(experiment_folders())
    rows = list(map(row_of, folders, read_statuses(folders)))
    if as_json:
        print(json.dumps({"experiments": rows}, indent=2))
    else:
        print(format_rows(rows) if rows else f"Nothing has run in {RESULTS.resolve()}.")
