"""The parent of one supervised process, which sees to it that no descendant is left behind.

It runs in a session of its own, so it survives whatever kills the supervisor, and it holds one
end of a socket, the lifeline, so it learns of that death at once. As a subreaper it inherits
every orphan below it, even one that called `setsid` behind a shell wrapper.

On the lifeline it sends the child's pid and, once all descendants are gone, its exit status.
A line from the supervisor gives a grace period in seconds and asks it to stop the child.
"""

import contextlib
import ctypes
import functools
import os
import select
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import Protocol

import psutil

from paddock.runtime.endings import ask_to_end, die_with, is_alive
from paddock.runtime.logs import copy_to_log

_PR_SET_CHILD_SUBREAPER = 36
_POLL_S = 0.02


def _descendants() -> list[psutil.Process]:
    return psutil.Process().children(recursive=True)


def _kill_descendants() -> None:
    while descendants := _descendants():
        for process in descendants:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        os.wait()


def _reap_orphans(child_pid: int) -> None:
    """Each that has ended holds a process id until then. The child's status is left to be read."""
    peek = os.WEXITED | os.WNOHANG | os.WNOWAIT
    with contextlib.suppress(ChildProcessError):
        while (ended := os.waitid(os.P_ALL, 0, peek)) and ended.si_pid != child_pid:
            os.waitpid(ended.si_pid, 0)


class Child(Protocol):
    pid: int

    def poll(self) -> int | None: ...

    def wait(self) -> int: ...

    def send_signal(self, number: int, /) -> None: ...


def inherit_orphans() -> None:
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1)


def main(
    lifeline: socket.socket, private_folder: str, log_file: Path, grace_s: float, argv: list[str]
) -> None:
    inherit_orphans()
    child = subprocess.Popen(
        argv,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        process_group=0,
        preexec_fn=functools.partial(die_with, os.getpid()),
    )
    assert child.stdout is not None
    watch(child, child.stdout.fileno(), lifeline, private_folder, log_file, grace_s)


def watch(
    child: Child,
    output: int,
    lifeline: socket.socket,
    private_folder: str,
    log_file: Path,
    grace_s: float,
) -> None:
    copier = threading.Thread(target=copy_to_log, args=(output, log_file))
    copier.start()
    # A shutdown or a scheduler signals everyone. Dying of that would take the child's last save.
    signal.signal(signal.SIGTERM, lambda *_: child.send_signal(signal.SIGTERM))
    supervisor_lives = False
    try:
        lifeline.sendall(b"%d\n" % child.pid)
        # Unlike select, poll takes a descriptor above 1,023, as the last of many worlds gets.
        (poller := select.poll()).register(lifeline, select.POLLIN)
        while child.poll() is None and not poller.poll(1000 * _POLL_S):
            _reap_orphans(child.pid)
        supervisor_lives = True
        if child.poll() is None:
            request = b""
            with contextlib.suppress(ConnectionError):
                request = lifeline.recv(64).partition(b"\n")[0]
            supervisor_lives = bool(request)
            deadline_s = time.monotonic() + float(request or grace_s)
            for process in _descendants():
                ask_to_end(process)
            # A wrapper ends at once. The grace is for the program behind it as well.
            while any(map(is_alive, _descendants())) and time.monotonic() < deadline_s:
                time.sleep(_POLL_S)
    finally:
        child.send_signal(signal.SIGKILL)
        status = child.wait()
        _kill_descendants()
        copier.join()
        if not supervisor_lives:
            shutil.rmtree(private_folder, ignore_errors=True)
    with contextlib.suppress(ConnectionError):
        lifeline.sendall(b"%d\n" % status)


if __name__ == "__main__":
    _, lifeline_fd, folder, log, grace, *command = sys.argv
    main(socket.socket(fileno=int(lifeline_fd)), folder, Path(log), float(grace), command)
