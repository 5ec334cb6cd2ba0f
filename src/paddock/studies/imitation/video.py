"""Film drives of the suite from above, for `paddock play`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from paddock.driving.pictures.drives import Recorder
from paddock.store.steps import Step
from paddock.studies.imitation.nocrash import drive_all, trials_of


def record_drives(
    folder: str, seed: int | None, duration_s: float, films: Sequence[tuple[int, str]]
) -> list[dict[str, Any]]:
    """Of the suite in `folder`. Each of `films` is a trial's index and a path."""
    step = Step.load(Path(folder))
    trials, paths = trials_of(step, seed), dict(films)
    recorders = {i: Recorder(f"{trials[i].stage.town_name}, drive {i}", duration_s) for i in paths}
    records = {}
    for index, record in drive_all(
        step, {i: trials[i] for i in paths}, lambda i, drive: recorders[i](drive.simulator)
    ):
        recorders.pop(index).save(Path(paths[index]))
        records[index] = record
    return [records[index] for index, _ in films]
