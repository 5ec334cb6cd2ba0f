"""Film drives of the suite from above, for `paddock play`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from paddock.driving.pictures.drives import Recorder
from paddock.store.steps import Step
from paddock.studies.imitation.controls import Control
from paddock.studies.imitation.drive import Drive
from paddock.studies.imitation.nocrash import attempt, driver_of, trials_of


def record_drives(
    folder: str, seed: int | None, duration_s: float, films: Sequence[tuple[int, str]]
) -> list[dict[str, Any]]:
    """Of the suite in `folder`. Each of `films` is a trial's index and a path."""
    step = Step.load(Path(folder))
    (driver, rig), trials = driver_of(step), trials_of(step, seed)

    def film(index: int, path: str) -> dict[str, Any]:
        recorder = Recorder(f"{trials[index].stage.town_name}, drive {index}", duration_s)

        def filmed(drive: Drive) -> Control | None:
            recorder(drive.simulator)
            return driver(drive)

        record = attempt(trials[index], filmed, rig)
        recorder.save(Path(path))
        return record

    return [film(index, path) for index, path in films]
