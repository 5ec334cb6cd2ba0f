"""The loop around a search that adds a row to its history at every turn."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol

from paddock.config.settings import SiteSettings
from paddock.runtime import heartbeat
from paddock.runtime.progress import ProgressMeter
from paddock.training.history import History
from paddock.training.logger import open_logger
from paddock.training.resuming import Resumable, from_tensor, to_tensor


class Search(Protocol):
    history: History

    def advance(self) -> str:
        """Take one turn. Returns a note on it, for the line of progress."""

    def has_reached_target(self) -> bool: ...

    def state(self) -> dict[str, Any]:
        """A tree of arrays and JSON values, which later turns leave alone."""

    def restore(self, state: dict[str, Any]) -> None: ...


def run_search(
    search: Search,
    turns: int,
    turn_name: str,
    folder: Path,
    site: SiteSettings,
    settings: Mapping[str, Any],
) -> None:
    """From the newest checkpoint in `folder`. `settings` are for the logger."""
    unit = f"{turn_name}s"
    checkpoints = Resumable(folder, site, unit, pack=lambda state: {"arrays": to_tensor(state)})
    if stored := checkpoints.resume():
        search.restore(from_tensor(stored["arrays"]))
    done = len(search.history)
    meter = ProgressMeter(folder, done, turns, unit)
    with open_logger(folder, done, site.wandb, settings, turn_name) as log, checkpoints:
        heartbeat.report_progress(done)
        while done < turns and not search.has_reached_target():
            start_s = time.monotonic()
            note = search.advance()
            heartbeat.report_progress(done := done + 1)
            checkpoints.offer(done, search.state())
            log(search.history[-1] | {f"time/{turn_name}_s": time.monotonic() - start_s}, done)
            meter.report(done, note)
