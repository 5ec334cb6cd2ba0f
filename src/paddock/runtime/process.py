"""The supervisor's handle on one running process and its reaper."""

import contextlib
import math
import os
import re
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

import psutil

from paddock.errors import PaddockError
from paddock.runtime.endings import is_alive, wait_for_ends
from paddock.runtime.fork_server import ForkServer
from paddock.runtime.heartbeat import SHOW_STACK
from paddock.runtime.logs import tail

# Every descendant inherits it, which identifies them even when they have lost their reaper.
_OWNER_VARIABLE = "PADDOCK_LOG"
_STACK_WITHIN_S = 0.5
_INNERMOST_FRAME = re.compile(r'Current thread .*\n  File "(.*)", line (\d+) in (.*)\n')
_SENT_BY_OTHERS = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGXCPU)
T = TypeVar("T")


class ProcessFailed(PaddockError):
    """A supervised process ended badly. The message has the cause and the end of its log."""

    def __init__(self, story: str, log_file: Path) -> None:
        super().__init__(story_with_log(story, log_file))


def story_with_log(story: str, log_file: Path) -> str:
    lines = "".join(f"\n  | {line}" for line in tail(log_file))
    return f"{story}\nIts log is {log_file}{lines}"


def describe_exit(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    names = {number.value: number.name for number in signal.Signals}
    return f"was killed by {names.get(-status, f'signal {-status}')}"


def was_killed_from_outside(status: int) -> bool:
    """A shell, a container and a process that stops in good order add 128 to the signal."""
    return -status in _SENT_BY_OTHERS or status - 128 in _SENT_BY_OTHERS


def end_strays(log_folder: Path, grace_s: float) -> None:
    """End what an earlier run started for `log_folder`. It may still be saving."""
    folder = log_folder.resolve()
    wait_for_ends(_owned_by(lambda log_file: log_file.parent == folder), grace_s)
    _kill(_owned_by(lambda log_file: log_file.parent == folder))


def _owned_by(is_owner: Callable[[Path], bool]) -> list[psutil.Process]:
    owned = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if (owner := process.environ().get(_OWNER_VARIABLE)) and is_owner(Path(owner)):
                owned.append(process)
    return owned


def _kill(processes: list[psutil.Process]) -> None:
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()


def variables_for(environment: Mapping[str, str], log_file: Path) -> dict[str, str]:
    return {**os.environ, **environment, _OWNER_VARIABLE: str(log_file.resolve())}


class _ForkedReaper:
    """As much of `subprocess.Popen` as is needed, for a process that is the fork server's child."""

    def __init__(self, pid: int) -> None:
        self.pid, self._process = pid, None
        with contextlib.suppress(psutil.NoSuchProcess):
            self._process = psutil.Process(pid)

    def poll(self) -> int | None:
        return None if self._process and is_alive(self._process) else 0

    def wait(self) -> None:
        wait_for_ends([self._process] if self._process else [], math.inf)

    def send_signal(self, number: int) -> None:
        with contextlib.suppress(psutil.NoSuchProcess):
            if self._process:
                self._process.send_signal(number)


class Process:
    def __init__(
        self,
        argv: Sequence[str],
        environment: Mapping[str, str],
        log_file: Path,
        private_folder: Path,
        grace_s: float,
        reservations: Sequence[socket.socket],
        fork_server: ForkServer | None = None,
    ) -> None:
        """The reaper holds `reservations` too, so that they last until the process is gone."""
        self._log_file = log_file.resolve()
        self._status: int | None = None
        self._lifeline, theirs = socket.socketpair()
        arguments = [*map(str, (private_folder, log_file, grace_s, *argv))]
        variables, forked = variables_for(environment, log_file), None
        with theirs, log_file.open("ab") as log:
            if fork_server and fork_server.is_ready() and not reservations:
                forked = fork_server.fork_reaper(theirs.fileno(), arguments, variables)
            self._reaper = (
                _ForkedReaper(forked)
                if forked
                else subprocess.Popen(
                    [
                        sys.executable,
                        "-m",
                        "paddock.runtime.reaper",
                        str(theirs.fileno()),
                        *arguments,
                    ],
                    env=variables,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    pass_fds=[each.fileno() for each in (theirs, *reservations)],
                    start_new_session=True,
                )
            )
        self._reports = self._lifeline.makefile("rb")
        self.pid = int(self._reports.readline() or 0)
        """Zero if the program could not be started."""

    def poll(self) -> int | None:
        """The exit status, once the process and all its descendants are gone."""
        return self.wait() if self._reaper.poll() is not None else None

    def is_suspended(self) -> bool:
        with contextlib.suppress(psutil.NoSuchProcess):
            return psutil.Process(self.pid).status() == psutil.STATUS_STOPPED
        return False

    def memory_mb(self) -> float:
        # Shared pages are left out: they include the learner's rollout, which a simulator fills.
        sizes = self._ask_each(lambda each: (info := each.memory_info()).rss - info.shared)
        return sum(sizes) / 2**20

    def cpu_s(self) -> float:
        """With that of its descendants, living or ended."""
        return sum(self._ask_each(lambda each: sum(each.cpu_times()[:4])))

    def _ask_each(self, ask: Callable[[psutil.Process], T]) -> list[T]:
        answers = []
        with contextlib.suppress(psutil.NoSuchProcess):
            for process in psutil.Process(self._reaper.pid).children(recursive=True):
                with contextlib.suppress(psutil.NoSuchProcess):
                    answers.append(ask(process))
        return answers

    def show_stack(self) -> str | None:
        """Have it write its stack to its log. Returns the innermost line, if it does."""
        start = self._log_file.stat().st_size
        self._ask_each(lambda each: each.send_signal(SHOW_STACK))
        deadline_s = time.monotonic() + _STACK_WITHIN_S
        while time.monotonic() < deadline_s:
            time.sleep(_STACK_WITHIN_S / 10)
            with self._log_file.open(errors="replace") as log:
                log.seek(start)
                if frames := _INNERMOST_FRAME.findall(log.read()):
                    # One that reads from a pipe is likely waiting for another that has answered.
                    found = min(frames, key=lambda frame: frame[0].endswith("/connection.py"))
                    return "{}, line {}, in {}".format(*found)
        return None

    def ask_to_stop(self, grace_s: float) -> None:
        """Send SIGTERM now, and SIGKILL after `grace_s`."""
        self._reaper.send_signal(signal.SIGCONT)
        with contextlib.suppress(OSError):
            self._lifeline.sendall(b"%f\n" % grace_s)

    def wait(self) -> int:
        if self._status is None:
            self._reaper.wait()
            report = b""
            with contextlib.suppress(ConnectionError):
                report = self._reports.readline()
            if not report:  # The reaper itself was killed, so its duty falls to us.
                _kill(_owned_by(self._log_file.__eq__))
            self._status = int(report or -signal.SIGKILL)
            self._reports.close()
            self._lifeline.close()
        return self._status
