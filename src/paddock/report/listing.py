"""A row for each experiment that has run."""

import time
from pathlib import Path
from typing import Any

from paddock.config.suites import SUITE
from paddock.config.sweeps import SWEEP
from paddock.errors import InputError
from paddock.files import read_json
from paddock.report.status import Status
from paddock.report.studies import STUDIES
from paddock.report.tables import as_text
from paddock.store.builds import LINKS, latest_build
from paddock.store.cost import cost_of
from paddock.store.steps import EVENTS_FILE
from paddock.studies.presentation import Table
from paddock.studies.study import find_study

Row = dict[str, Any]


def row_of(folder: Path, status: Status) -> Row:
    build = latest_build(folder)
    marks = [folder / name for name in ("done", EVENTS_FILE, f"{LINKS}/latest")]
    # Any command that names a finished experiment rewrites `latest`.
    times = [each.stat().st_mtime for each in marks if each.exists()]
    is_done = status["state"] == "done"
    metric, score = _score(folder, build.settings) if build and is_done else (None, None)
    return {
        "experiment": folder.name,
        "state": "stale" if is_done and status["is_stale"] else status["state"],
        "metric": metric,
        "score": score,
        "core_minutes": cost_of(e.folder for e in build.steps_behind())["core_minutes"]
        if build
        else 0,
        "age_s": round(time.time() - (times[0] if is_done else max(times, default=time.time()))),
    }


def _score(folder: Path, settings: dict[str, Any]) -> tuple[str | None, float | None]:
    """A sweep of several arms has no one score."""
    is_sweep, metrics = settings["study"] == SWEEP, read_json(folder / "metrics.json")
    if settings["study"] == SUITE:
        return None, None
    try:
        usual = find_study(settings["of_study" if is_sweep else "study"], STUDIES).score
    except InputError:  # The user's own study may be gone.
        usual = None
    name = (is_sweep and settings[SWEEP]["metric"]) or (usual.metric if usual else None)
    score = metrics.get(f"{name}_iqm" if is_sweep else name)
    return (None, None) if score is None else (name, score)


def format_rows(rows: list[Row]) -> str:
    columns = {"Experiment": "", "State": "", "Score": ",.5g", "Metric": ""}
    columns |= {"Core-minutes": ",.1f", "Age": "s"}
    keys = ("experiment", "state", "score", "metric", "core_minutes")
    cells = [[*(row[key] for key in keys), _age(row["age_s"])] for row in rows]
    return as_text(Table("experiments", "", columns, cells))


def _age(age_s: float) -> str:
    for unit, length_s in {"d": 86_400, "h": 3600}.items():
        if age_s >= 2 * length_s:
            return f"{age_s / length_s:.0f} {unit}"
    return f"{age_s / 60:.0f} min"
