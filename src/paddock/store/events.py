"""`events.jsonl`: one line for each thing that happens to a supervised process."""

import contextlib
import errno
import json
import os
import time
from pathlib import Path
from typing import Any

from paddock.store.locks import take_turn

NOT_REPEATABLE, EPISODES_TRUNCATED = "not_repeatable", "episodes_truncated"
"""After either event, a rebuild will give another result."""
Event = dict[str, Any]


def append_event(
    path: Path, step_folder: Path, event: str, process: str, pid: int, **details: Any
) -> None:
    """To the experiment's file, and to the step's own, for other experiments that share it."""
    record = {"time": time.time(), "event": event, "process": process, "pid": pid}
    line = json.dumps({**record, "step": step_folder.name, **details}).encode() + b"\n"
    for each in dict.fromkeys([(step_folder / path.name).resolve(), path.resolve()]):
        _append(each, line)


def _append(path: Path, line: bytes) -> None:
    """One write per event, so that the supervisor and its processes can share the file."""
    with path.open("ab", buffering=0) as file:
        # On NFS, appends from two machines overwrite each other. A frozen writer holds up nobody.
        take_turn(file, patience_s=0.5)
        if (written := file.write(line)) < len(line):
            file.truncate(file.tell() - written)  # Half a line would spoil the next one too.
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(path))


def read_events(path: Path) -> list[Event]:
    return EventReader(path).news()


class EventReader:
    def __init__(self, path: Path) -> None:
        self._path, self._offset = path, 0

    def news(self) -> list[Event]:
        """The events that were added since the last call."""
        if not self._path.exists():
            return []
        with self._path.open("rb") as file:
            file.seek(self._offset)
            # What follows the last newline is still being written.
            lines = file.read().split(b"\n")[:-1]
        self._offset += sum(map(len, lines)) + len(lines)
        events = []
        for line in lines:
            with contextlib.suppress(ValueError):  # A power cut can leave a broken line.
                events.append(json.loads(line))
        return events
