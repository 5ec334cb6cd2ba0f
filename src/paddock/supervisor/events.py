"""`events.jsonl`: one line for each thing that happens to a supervised process."""

import json
import time
from pathlib import Path
from typing import Any


def append_event(path: Path, event: str, process: str, pid: int, **details: Any) -> None:
    record = {"time": time.time(), "event": event, "process": process, "pid": pid, **details}
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        file.write(json.dumps(record) + "\n")


def read_events(path: Path) -> list[dict[str, Any]]:
    if not path.exists():
        return []
    # What follows the last newline is still being written.
    return [json.loads(line) for line in path.read_text().split("\n")[:-1]]
