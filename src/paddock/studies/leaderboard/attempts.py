"""Judge each attempt at a route by its record, and tell whose fault a failure is."""

import contextlib
import json
import re
import shutil
from pathlib import Path
from typing import Any

from paddock.config.settings import SiteSettings
from paddock.driving.carla.server import Link
from paddock.driving.result_file import CRASHED, INFRACTIONS, SCORES
from paddock.studies.leaderboard import launcher

AGENT_CRASHED = "Failed - Agent crashed"
AGENT_FAILURES = (AGENT_CRASHED, "Failed - Agent couldn't be set up")
_UNFINISHED = ("Started", "Failed", CRASHED)
# An agent raises these when its server is lost, a neighbour fills the GPU, or a worker is killed.
_NOT_THE_AGENTS_FAULT = re.compile(r"time-out of \d+ms|out of memory|killed by signal")
_MOST_PATIENCE = 16


def blank_record(status: str) -> dict[str, Any]:
    return {
        "status": status,
        "num_infractions": 0,
        "infractions": {key: [] for key in INFRACTIONS},
        "scores": dict.fromkeys(SCORES, 0),
        "meta": {"route_length": 0, "duration_game": 0, "duration_system": 0},
    }


class Attempts:
    """The evaluator of the present one keeps its files in `folder`."""

    def __init__(self, folder: Path, server: Link, site: SiteSettings, timeout_s: float) -> None:
        self.checkpoint_file, self._folder = folder / "checkpoint.json", folder
        self._server, self._site, self._timeout_s = server, site, timeout_s
        self.count, self.has_connected = 0, False
        self._patience, self._probed_s = 1, 0.0
        self._failure: str | None = None

    def begin(self) -> None:
        self.count, self._failure = self.count + 1, None
        for name in (self.checkpoint_file.name, launcher.TURN_FILE, launcher.NOTES_FILE):
            (self._folder / name).unlink(missing_ok=True)

    def turn(self) -> str:
        with contextlib.suppress(FileNotFoundError):
            return (self._folder / launcher.TURN_FILE).read_text() or launcher.LOADING
        return launcher.LOADING

    def notes(self) -> dict[str, Any]:
        return _read(self._folder / launcher.NOTES_FILE)

    def record(self) -> dict[str, Any] | None:
        """The one that counts, once there is one. It has the agent's `sensors` too."""
        if self._failure:
            return None
        has_ended = self.turn().startswith(launcher.ENDED)  # First, so that the files are final.
        stored, error = _read(self.checkpoint_file), self.notes().get("agent_error", "")
        self.has_connected |= bool(stored)
        [record, *_] = stored.get("_checkpoint", {}).get("records") or [None]
        if not (record or has_ended):
            return None
        if error and (not record or record["status"] in _UNFINISHED):  # Some forks mislabel it.
            record = (record or blank_record("")) | {"status": AGENT_CRASHED}
        if not record:
            self._failure = "ended without a record"
        elif record["status"] in _UNFINISHED:
            self._failure = f"recorded '{record['status']}'"
        elif record["status"] in AGENT_FAILURES and _NOT_THE_AGENTS_FAULT.search(error):
            self._failure = f"lost its agent to the machine ({error.splitlines()[0]})"
        elif record["status"] in AGENT_FAILURES and not self._server.answers():
            self._failure = "lost its server while the agent was at work"
        else:
            return record | {"sensors": stored.get("sensors", [])}
        return None

    def ailment(self, turn: str, silent_s: float) -> str | None:
        """For a `SignOfLife` whose sign is the `turn`."""
        cause = self._failure or self._hang(turn.split()[0], silent_s)
        if cause and not self._failure:  # What hangs again and again may only be slow.
            self._patience = min(2 * self._patience, _MOST_PATIENCE)
        return cause

    def _hang(self, whose: str, silent_s: float) -> str | None:
        freeze_s = self._site.freeze_timeout_s * self._patience
        if whose == launcher.LOADING:
            if silent_s > self._site.startup_timeout_s * self._patience:
                return f"was still loading after {silent_s:.0f} s (site.startup_timeout_s)"
        elif whose != launcher.AGENT:
            if silent_s > freeze_s:
                return f"hung in a tick for {silent_s:.0f} s (site.freeze_timeout_s)"
        # A slow agent is for the evaluator's own watchdog to judge, unless it waits for the server.
        elif silent_s > self._timeout_s + freeze_s:
            return "hung in its agent, out of its own watchdog's reach"
        elif silent_s < freeze_s:
            self._probed_s = 0.0
        elif silent_s > self._probed_s + freeze_s:
            self._probed_s = silent_s
            if not self._server.answers():
                return f"had no answer from its server for {silent_s:.0f} s (site.freeze_timeout_s)"
        return None

    def keep_checkpoint(self, folder: Path) -> None:
        with contextlib.suppress(FileNotFoundError):
            shutil.copy(self.checkpoint_file, folder)


def _read(path: Path) -> dict[str, Any]:
    """Empty while it is absent, or while the evaluator is writing it."""
    try:
        return json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return {}
