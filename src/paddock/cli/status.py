"""`paddock status`: steps, progress, time left, restarts and their causes."""

import json

from paddock.cli.options import AsJson, NameOrAll
from paddock.store.builds import experiment_folders, find_experiment
from paddock.store.steps import RESULTS


def status(name: NameOrAll = None, as_json: AsJson = False) -> None:
    """Show steps, progress, time left and restarts, also of a run in progress."""
    from paddock.planning.adopting import adopt_earlier_results
    from paddock.report.status import format_status, read_status

    adopt_earlier_results()
    found = [
        read_status(each) for each in ([find_experiment(name)] if name else experiment_folders())
    ]
    if as_json:
        print(json.dumps(found[0] if name else {"experiments": found}, indent=2))
    else:
        print("\n\n".join(map(format_status, found)) or f"Nothing has run in {RESULTS.resolve()}.")
