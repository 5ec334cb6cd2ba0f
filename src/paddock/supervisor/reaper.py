"""The parent of one supervised process, which sees to it that no descendant is left behind.

It runs in a session of its own, so it survives whatever kills the supervisor, and it holds one
end of a socket, the lifeline, so it learns of that death at once. As a subreaper it inherits
every orphan below it, even one that called `setsid` behind a shell wrapper.

On the lifeline it sends the child's pid and, once all descendants are gone, its exit status.
A line from the supervisor gives a grace period in seconds and asks it to stop the child.
"""

import contextlib
import ctypes
import os
import select
import shutil
import signal
import socket
import subprocess
import sys
import time

import psutil

_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36
_ORPHAN_GRACE_S = 3.0
_POLL_S = 0.02
_prctl = ctypes.CDLL(None).prctl


def _signal_descendants(number: int) -> bool:
    """Returns whether there were any."""
    descendants = psutil.Process().children(recursive=True)
    for process in descendants:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.send_signal(number)
    return bool(descendants)


def _kill_descendants() -> None:
    while _signal_descendants(signal.SIGKILL):
        os.wait()


def main(lifeline: socket.socket, private_folder: str, argv: list[str]) -> None:
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)
    child = subprocess.Popen(
        argv,
        process_group=0,
        preexec_fn=lambda: _prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL)),
    )
    supervisor_lives = True
    try:
        lifeline.sendall(b"%d\n" % child.pid)
        while child.poll() is None and not select.select([lifeline], [], [], _POLL_S)[0]:
            pass
        if child.poll() is None:
            request = b""
            with contextlib.suppress(ConnectionError):
                request = lifeline.recv(64)
            supervisor_lives = bool(request)
            deadline_s = time.monotonic() + (float(request) if request else _ORPHAN_GRACE_S)
            _signal_descendants(signal.SIGTERM)
            while child.poll() is None and time.monotonic() < deadline_s:
                time.sleep(_POLL_S)
    finally:
        child.kill()
        status = child.wait()
        _kill_descendants()
        if not supervisor_lives:
            shutil.rmtree(private_folder, ignore_errors=True)
    with contextlib.suppress(ConnectionError):
        lifeline.sendall(b"%d\n" % status)


if __name__ == "__main__":
    main(socket.socket(fileno=int(sys.argv[1])), sys.argv[2], sys.argv[3:])
