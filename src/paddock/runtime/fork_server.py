"""A process that has done a worker's imports, and forks a replacement in milliseconds.

It is only a shortcut. Until it is ready, and if it dies, workers are started in the usual way.
"""

import contextlib
import json
import os
import runpy
import signal
import socket
import subprocess
import sys
from collections.abc import Mapping, Sequence
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Any

from paddock.config.factories import resolve_main
from paddock.runtime import heartbeat, reaper
from paddock.runtime.endings import die_with
from paddock.runtime.serving import receive_descriptor, send_descriptor

_ANSWERS_WITHIN_S = 2.0


class ForkServer:
    """The supervisor's side."""

    def __init__(
        self, preload: Sequence[str], environment: Mapping[str, str], log_file: Path
    ) -> None:
        """`preload` is a `module:function` and its arguments."""
        self._connection, theirs = Pipe()
        with theirs, log_file.open("ab") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", __name__, str(theirs.fileno()), *preload],
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )

    def is_ready(self) -> bool:
        """It says so whenever it is idle."""
        return self.process.poll() is None and self._connection.poll()

    def fork_reaper(
        self, lifeline: int, arguments: Sequence[str], environment: Mapping[str, str]
    ) -> int | None:
        """The pid of a reaper with these arguments, whose program must be `python -m`."""
        with contextlib.suppress(OSError, EOFError):
            self._connection.recv_bytes()
            send_descriptor(self._connection, lifeline)
            self._connection.send_bytes(json.dumps([arguments, environment]).encode())
            if self._connection.poll(_ANSWERS_WITHIN_S):
                return int(self._connection.recv_bytes())
        self.close()
        return None

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        self._connection.close()


class _Forked:
    """As much of `subprocess.Popen` as a reaper needs."""

    def __init__(self, pid: int) -> None:
        self.pid, self._status = pid, None

    def poll(self, options: int = os.WNOHANG) -> Any:
        if self._status is None and (ended := os.waitpid(self.pid, options))[0]:
            self._status = os.waitstatus_to_exitcode(ended[1])  # type: ignore[assignment]
        return self._status

    def wait(self) -> int:
        return self.poll(options=0)

    def send_signal(self, number: int) -> None:
        if self._status is None:
            os.kill(self.pid, number)


def _serve(connection: Connection) -> tuple[int, list[str], dict[str, str]]:
    """It returns only in a fork, with the request that is that fork's."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # So that ended reapers leave no zombies.
    while True:
        try:
            connection.send_bytes(b"idle")
            connection.recv_bytes()
            lifeline = receive_descriptor(connection)
            arguments, environment = json.loads(connection.recv_bytes())
            if not (pid := os.fork()):
                break
            os.close(lifeline)
            connection.send_bytes(b"%d" % pid)
        except (EOFError, OSError):
            sys.exit()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    connection.close()
    return lifeline, arguments, environment


def _become_reaper_and_worker(lifeline: int, arguments: list[str]) -> None:
    private_folder, log_file, grace_s, _python, _m, module, *rest = arguments
    os.setsid()
    reaper.inherit_orphans()
    (output, into_output), parent = os.pipe(), os.getpid()
    if pid := os.fork():
        os.close(into_output)
        line = socket.socket(fileno=lifeline)
        reaper.watch(_Forked(pid), output, line, private_folder, Path(log_file), float(grace_s))
        os._exit(0)  # Unloading the libraries would only delay the next restart.
    os.setpgid(0, 0)
    die_with(parent)
    for stream in (1, 2):
        os.dup2(into_output, stream)
    for descriptor in (lifeline, output, into_output):
        os.close(descriptor)
    heartbeat.read_briefing()
    sys.argv = [module, *rest]
    runpy.run_module(module, run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    resolve_main(sys.argv[2])(*sys.argv[3:])
    own_lifeline, own_arguments, variables = _serve(Connection(int(sys.argv[1])))
    os.environ.update(variables)
    _become_reaper_and_worker(own_lifeline, own_arguments)
