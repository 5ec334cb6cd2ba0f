"""One supervisor for every kind of process."""

import os
import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

from paddock.supervisor.events import append_event
from paddock.supervisor.process import Process, ProcessFailed, describe_exit
from paddock.supervisor.spec import ProcessSpec

_POLL_S = 0.05
_STOP_GRACE_S = 3.0


class Supervisor:
    """Owns processes for the length of a `with` block. None outlives it, however it ends."""

    def __init__(self, log_folder: Path, events_file: Path) -> None:
        self._log_folder, self._events_file = log_folder, events_file
        self._processes: dict[str, Process] = {}

    def __enter__(self) -> Self:
        self._log_folder.mkdir(parents=True, exist_ok=True)
        # For sockets: only this user can enter it. Their paths are limited to 108 bytes.
        parent = None if len(os.fsencode(tempfile.gettempdir())) < 60 else "/tmp"
        self.private_folder = Path(tempfile.mkdtemp(prefix="paddock-", dir=parent))
        return self

    def __exit__(self, *_: object) -> None:
        for process in self._processes.values():
            process.ask_to_stop(_STOP_GRACE_S)
        for process in self._processes.values():
            process.wait()
        shutil.rmtree(self.private_folder)
        for process in self._processes.values():
            self._record("stopped", process)

    def start(self, spec: ProcessSpec) -> None:
        process = Process(spec, self._log_folder / f"{spec.name}.log", self.private_folder)
        self._processes[spec.name] = process
        self._record("started", process)

    def wait_until_ready(self) -> None:
        while not all(process.ready for process in self._processes.values()):
            self._check_all()

    def wait_for(self, name: str, on_tick: Callable[[], None] = lambda: None) -> None:
        """Watch all processes until the one called `name` has finished its work."""
        while name in self._processes:
            self._check_all(may_finish=name)
            on_tick()

    def _check_all(self, may_finish: str | None = None) -> None:
        time.sleep(_POLL_S)
        for name, process in list(self._processes.items()):
            status = process.poll()
            if status == 0 and name == may_finish:
                self._record("finished", self._processes.pop(name))
                return
            if status is not None:
                self._fail(self._processes.pop(name), describe_exit(status))
            elif not process.ready:
                self._probe(process)

    def _probe(self, process: Process) -> None:
        spec = process.spec
        if spec.is_ready is None or spec.is_ready():
            process.ready = True
            self._record("ready", process)
        elif time.monotonic() - process.started_s > spec.startup_timeout_s:
            self._fail(process, f"gave no answer within {spec.startup_timeout_s:g} s of starting")

    def _fail(self, process: Process, cause: str) -> None:
        self._record("failed", process, cause=cause)
        raise ProcessFailed(process.spec.name, cause, process.log_file)

    def _record(self, event: str, process: Process, **details: Any) -> None:
        append_event(self._events_file, event, process.spec.name, process.pid, **details)
