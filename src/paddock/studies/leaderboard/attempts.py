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

AGENT_CRASHED, NOT_SET_UP = "Failed - Agent crashed", "Failed - Agent couldn't be set up"
AGENT_FAILURES = (AGENT_CRASHED, NOT_SET_UP)
_UNFINISHED = ("Started", "Failed", CRASHED)
# An agent raises these when its server is lost, the GPU is full or gone, or a worker is killed.
_NOT_THE_AGENTS_FAULT = re.compile(r"time-out of \d+ms|out of memory|No CUDA GPUs|killed by signal")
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
    """The evaluator of the present one keeps its files in `folder`, and the agent in `output`."""

    def __init__(
        self, folder: Path, output: Path, server: Link, site: SiteSettings, timeout_s: float
    ) -> None:
        self.checkpoint_file, self._folder, self._output = (
            folder / "checkpoint.json",
            folder,
            output,
        )
        self._server, self._site, self._timeout_s = server, site, timeout_s
        self.count, self.has_connected = 0, False
        self._patience, self._probed_s = 1, 0.0
        self._failure: str | None = None
        self._is_over = self._agent_hangs = False

    def begin(self) -> None:
        self.count, self._failure = self.count + 1, None
        self._is_over = self._agent_hangs = False
        for name in (self.checkpoint_file.name, launcher.TURN_FILE, launcher.NOTES_FILE):
            (self._folder / name).unlink(missing_ok=True)
        if any(self._output.glob("*")):  # An agent may append to its files, or refuse old ones.
            earlier = len(list(self._output.parent.glob(f"{self._output.name}.*")))
            self._output.rename(self._output.with_suffix(f".{earlier + 1}"))
        self._output.mkdir(exist_ok=True)

    def turn(self) -> str:
        with contextlib.suppress(FileNotFoundError):
            return (self._folder / launcher.TURN_FILE).read_text() or launcher.LOADING
        return launcher.LOADING

    def notes(self) -> dict[str, Any]:
        notes = _read(self._folder / launcher.NOTES_FILE)
        hang = f"It did not return within {self._timeout_s:g} s (evaluator.timeout_s)."
        return {"agent_error": hang} | notes if self._agent_hangs else notes

    def record(self) -> dict[str, Any] | None:
        """The one that counts, once the evaluator has ended. It has the agent's `sensors` too."""
        self.has_connected |= self.checkpoint_file.exists()
        if self._failure or not (self._is_over or self.turn().startswith(launcher.ENDED)):
            return None
        stored, notes = _read(self.checkpoint_file), self.notes()
        record = next(iter(_records_in(stored)), None)
        error, crash = notes.get("agent_error", ""), _in_brackets(notes.get("evaluator_error"))
        if error and (not record or record["status"] in _UNFINISHED):  # Some forks mislabel it.
            record = (record or blank_record("")) | {"status": AGENT_CRASHED}
        if not record:
            self._failure = f"ended without a record{crash}"
        elif record["status"] in _UNFINISHED:
            self._failure = f"recorded '{record['status']}'{crash}"
        elif record["status"] in AGENT_FAILURES and _NOT_THE_AGENTS_FAULT.search(error):
            self._failure = f"lost its agent to the machine{_in_brackets(error)}"
        elif record["status"] in AGENT_FAILURES and not self._server.answers():
            self._failure = "lost its server while the agent was at work"
        else:
            return record | {"sensors": stored.get("sensors", [])}
        return None

    def ailment(self, turn: str, silent_s: float) -> str | None:
        """For a `SignOfLife` whose sign is the `turn`."""
        whose = turn.split()[0]
        if self._failure or not (cause := self._hang(whose, silent_s)):
            return self._failure
        has_crashed = "evaluator_error" in self.notes()
        if whose == launcher.LEAVING or has_crashed or _records_in(_read(self.checkpoint_file)):
            self._is_over = True  # It hangs on the way out, which changes nothing of the drive.
        elif whose == launcher.AGENT and silent_s > self._timeout_s and self._server.answers():
            self._is_over = self._agent_hangs = True
        else:  # What hangs again and again may only be slow.
            self._patience = min(2 * self._patience, _MOST_PATIENCE)
            return cause
        return None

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


def _records_in(checkpoint: dict[str, Any]) -> list[dict[str, Any]]:
    return checkpoint.get("_checkpoint", {}).get("records", [])


def _in_brackets(error: str | None) -> str:
    return f" ({error.splitlines()[0]})" if error else ""


def _read(path: Path) -> dict[str, Any]:
    """Empty while it is absent, or while the evaluator is writing it."""
    try:
        return json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return {}
