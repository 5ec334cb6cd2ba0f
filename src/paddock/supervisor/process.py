"""The supervisor's handle on one running process and its reaper."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

from paddock.experiment.errors import PaddockError
from paddock.supervisor.spec import ProcessSpec

_TAIL_LINES = 15
_TAIL_BYTES = 8192


class ProcessFailed(PaddockError):
    """A supervised process ended badly. The message has the cause and the end of its log."""

    def __init__(self, name: str, cause: str, log_file: Path) -> None:
        with log_file.open("rb") as file:
            file.seek(max(0, log_file.stat().st_size - _TAIL_BYTES))
            lines = file.read().decode(errors="replace").splitlines()[-_TAIL_LINES:]
        tail = "".join(f"\n  | {line}" for line in lines)
        super().__init__(f"{name} {cause}. Its log is {log_file}{tail}")


def describe_exit(status: int) -> str:
    if status < 0:
        return f"was killed by {signal.Signals(-status).name}"
    return f"exited with status {status}"


class Process:
    def __init__(self, spec: ProcessSpec, log_file: Path, private_folder: Path) -> None:
        self.spec, self.log_file = spec, log_file
        self.started_s = time.monotonic()
        self.ready = False
        self._status: int | None = None
        self._lifeline, theirs = socket.socketpair()
        reaper = [sys.executable, "-m", "paddock.supervisor.reaper"]
        with theirs, log_file.open("ab") as log:
            self._reaper = subprocess.Popen(
                [*reaper, str(theirs.fileno()), str(private_folder), *spec.argv],
                env={**os.environ, "PYTHONUNBUFFERED": "1", **spec.environment},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        self._reports = self._lifeline.makefile("rb")
        if not (pid := self._reports.readline()):
            self._reaper.wait()
            self._close()
            raise ProcessFailed(spec.name, "could not be started", log_file)
        self.pid = int(pid)

    def poll(self) -> int | None:
        """The exit status, once the process and all its descendants are gone."""
        return self.wait() if self._reaper.poll() is not None else None

    def ask_to_stop(self, grace_s: float) -> None:
        """Send SIGTERM now, and SIGKILL after `grace_s`."""
        with contextlib.suppress(OSError):
            self._lifeline.sendall(b"%f\n" % grace_s)

    def wait(self) -> int:
        if self._status is None:
            self._reaper.wait()
            report = b""
            with contextlib.suppress(ConnectionError):
                report = self._reports.readline()
            if not report:  # The reaper itself was killed, so its duty falls to us.
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(self.pid, signal.SIGKILL)
            self._status = int(report or -signal.SIGKILL)
            self._close()
        return self._status

    def _close(self) -> None:
        self._reports.close()
        self._lifeline.close()
