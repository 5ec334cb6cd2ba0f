"""How a process learns that it must end."""

import contextlib
import ctypes
import os
import signal
import threading
import time
from collections.abc import Callable, Sequence
from types import FrameType

import psutil

_PR_SET_PDEATHSIG = 1
_prctl = ctypes.CDLL(None).prctl
_REQUESTS_TO_STOP = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)


class Stopped(SystemExit):
    """A signal asked this process to end. Unwinding the stack lets it save and clean up."""


def stop_on_signals() -> None:
    def stop(number: int, _frame: FrameType | None) -> None:
        # Ctrl-C arrives twice, from the terminal and from Snakemake. Cleaning up must go on.
        for each in _REQUESTS_TO_STOP:
            signal.signal(each, lambda *_: None)
        raise Stopped(128 + number)

    for number in _REQUESTS_TO_STOP:
        if signal.getsignal(number) != signal.SIG_IGN:  # As `nohup` leaves SIGHUP.
            signal.signal(number, stop)


def die_with(parent_pid: int) -> None:
    """Have the kernel kill this process when its parent dies, even if it is frozen by then."""
    _prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL))
    if os.getppid() != parent_pid:
        os.kill(os.getpid(), signal.SIGKILL)


def is_alive(process: psutil.Process) -> bool:
    try:
        # It looks like a zombie while its other threads are still ending, and holding its locks.
        return process.is_running() and (
            process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
        )
    except psutil.NoSuchProcess:
        return False


def wait_for_ends(processes: Sequence[psutil.Process], timeout_s: float) -> bool:
    """Returns whether all have ended. Unlike psutil's wait, it counts a zombie as ended."""
    deadline_s = time.monotonic() + timeout_s
    while any(map(is_alive, processes)):
        if time.monotonic() > deadline_s:
            return False
        time.sleep(0.05)
    return True


def ask_to_end(process: psutil.Process) -> None:
    with contextlib.suppress(psutil.NoSuchProcess):
        process.terminate()
        process.resume()  # A suspended process would not act on it.


def note_requests_to_stop(signalled: threading.Event) -> None:
    """Set the event on each, and then call the handler that there was."""

    def pass_on(number: int, earlier: Callable[[int, FrameType | None], object]) -> None:
        def handle(number: int, frame: FrameType | None) -> None:
            signalled.set()
            earlier(number, frame)

        signal.signal(number, handle)

    for number in _REQUESTS_TO_STOP:
        if callable(earlier := signal.getsignal(number)):
            pass_on(number, earlier)


def end_children_once(signalled: threading.Event) -> None:
    """For Snakemake, which on a signal would wait for its jobs to run to their end."""

    def end_children() -> None:
        signalled.wait()
        while True:  # A job that was being started when the signal came appears later.
            for child in psutil.Process().children():
                ask_to_end(child)
            time.sleep(0.2)

    threading.Thread(target=end_children, daemon=True).start()
