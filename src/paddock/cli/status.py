"""`paddock status`: steps, progress, time left, restarts and their causes."""

import json

from paddock.cli.options import AsJson, NameOrAll
from paddock.store.builds import experiment_folders, find_experiment, without_runs
from paddock.store.steps import RESULTS


def status(name: NameOrAll = None, as_json: AsJson = False) -> None:
    """Show steps, progress, time left and restarts, also of a run in progress."""
    from paddock.planning.adopting import adopt_earlier_results
    from paddock.report.status import read_statuses
    from paddock.report.status_text import format_overview, format_status

    adopt_earlier_results()
    everything = experiment_folders() if as_json else without_runs(experiment_folders())
    found = read_statuses([find_experiment(name)] if name else everything)
    if as_json:
        print(json.dumps(found[0] if name else {"experiments": found}, indent=2))
    elif not found:
        print(f"Nothing has run in {RESULTS.resolve()}.")
    else:
        print(format_status(found[0]) if len(found) == 1 else format_overview(found))
