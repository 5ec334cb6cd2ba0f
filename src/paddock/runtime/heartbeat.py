"""What a process tells its supervisor. Without a supervisor, these calls have no effect.

The heartbeat is a page of shared memory. So a beat costs no system call and works on a full disk,
and what a process wrote last can still be read after it has crashed.
"""

import contextlib
import ctypes
import enum
import faulthandler
import functools
import json
import mmap
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, Self

from paddock.errors import PaddockError, explain, is_disk_full
from paddock.store.events import NOT_REPEATABLE, append_event

BRIEFING_VARIABLE = "PADDOCK_BRIEFING"
SHOW_STACK = signal.SIGURG
"""Makes a process write its stack to its log. One that keeps no heartbeat ignores it."""
MAY_COME_FROM_OUTSIDE = (OSError, MemoryError, EOFError, subprocess.SubprocessError)
"""As when a connection is lost, or a child is killed."""
_BEAT_WHILE_WAITING_S = 0.1


class Fault(enum.IntEnum):
    """What a process died of. Only its own fault can be blamed on its work."""

    OWN, OUTSIDE, TIMEOUT = 0, 1, 2


class Heartbeat(ctypes.Structure):
    _fields_ = (
        ("beats", ctypes.c_uint64),
        ("beats_elsewhere", ctypes.c_uint64),  # Of peers on other nodes, whom it may wait for.
        ("progress", ctypes.c_int64),  # -1 until the first report.
        ("may_be_silent", ctypes.c_bool),
        ("fault", ctypes.c_uint8),
        ("work", ctypes.c_char * 1024),
        ("verdict", ctypes.c_char * 2048),
    )

    @classmethod
    def create(cls, path: Path) -> Self:
        path.write_bytes(bytes(cls(progress=-1)))
        return cls.open(path)

    @classmethod
    def open(cls, path: Path) -> Self:
        with path.open("r+b") as file:
            return cls.from_buffer(mmap.mmap(file.fileno(), 0))


class Briefing(NamedTuple):
    """What the supervisor tells a process as it starts it."""

    name: str
    step_folder: str
    heartbeat_file: str
    events_file: str
    restarts: int
    progress: int
    """The furthest that this process's predecessors came."""
    fatal_work: list[str]
    """What this process's predecessors were `working_on` when they died, more than once."""
    failed_work: list[str]
    """The same, once or more."""
    patience: int
    """The factor on its time limits, which grows while its predecessors keep exceeding them."""


briefing: Briefing | None = None
_heartbeat, _is_waiting = Heartbeat(), False


def read_briefing() -> None:
    """As this module is loaded, and again in a process that was forked with other variables."""
    global briefing, _heartbeat
    given = Briefing(*json.loads(e)) if (e := os.environ.get(BRIEFING_VARIABLE)) else None
    if given and Path(given.heartbeat_file).exists():  # Not for an MPI rank on another machine.
        briefing, _heartbeat = given, Heartbeat.open(Path(given.heartbeat_file))
        faulthandler.register(SHOW_STACK, file=2)


read_briefing()


def keep_to_self() -> None:
    """For a process that has inherited another's heartbeat, whose silence its beats would hide."""
    global briefing, _heartbeat
    briefing, _heartbeat = None, Heartbeat()


def beats() -> int:
    return _heartbeat.beats


def beat() -> None:
    """Say that work is going on. A process that is silent for too long is replaced."""
    _heartbeat.beats += 1


def report_progress(done: int) -> None:
    """Say how far the work has come. Restarts go on only while that keeps rising."""
    _heartbeat.progress = max(_heartbeat.progress, done)
    _heartbeat.beats += 1


def report_leaving() -> None:
    """Say that the work is done. Unloading large libraries is silent, and may be slow."""
    _heartbeat.may_be_silent = True


def count_progress() -> None:
    """For a process that has no measure of its own: it did something that none before it had."""
    report_progress(max(_heartbeat.progress, briefing.progress if briefing else 0) + 1)


@contextlib.contextmanager
def waiting() -> Iterator[None]:
    """Beat throughout a wait for another process, whose slowness is not this one's fault."""
    global _is_waiting
    _start_beating_while_waiting()
    _is_waiting = True
    try:
        yield
    finally:
        _is_waiting = False
        _heartbeat.beats += 1


@contextlib.contextmanager
def loading() -> Iterator[None]:
    """For a wait in native code that holds Python's lock, so that no thread can beat."""
    before, _heartbeat.may_be_silent = _heartbeat.may_be_silent, True
    try:
        with waiting():
            yield
    finally:
        _heartbeat.may_be_silent = before


@functools.cache
def _start_beating_while_waiting() -> None:
    def keep_beating() -> None:
        while True:
            time.sleep(_BEAT_WHILE_WAITING_S)
            if _is_waiting:
                beat()

    if briefing:
        threading.Thread(target=keep_beating, daemon=True).start()


@contextlib.contextmanager
def working_on(work: str) -> Iterator[None]:
    """If this process crashes inside the block, `work` takes the blame."""
    blame(work)
    try:
        yield
    except MAY_COME_FROM_OUTSIDE:
        report_fault(Fault.OUTSIDE)
        raise
    _heartbeat.work = b""  # Not reached by an exception, which is about to end the process.
    _heartbeat.beats += 1


def blame(work: str) -> None:
    """For a process that is about to end, and knows why."""
    _heartbeat.work = _fitted(work, Heartbeat.work.size)


def report_fault(fault: Fault) -> None:
    """For a process that is about to end, for a cause that it knows not to be its own."""
    _heartbeat.fault = fault


def patience() -> int:
    return briefing.patience if briefing else 1


def step_folder() -> Path | None:
    return Path(os.path.relpath(briefing.step_folder)) if briefing else None


def has_predecessor() -> bool:
    """Whether this process was started to replace one that failed."""
    return briefing is not None and briefing.restarts > 0


def is_fatal(work: str) -> bool:
    """Whether `work` has killed this process's predecessors again and again."""
    return briefing is not None and _as_stored(work) in briefing.fatal_work


def has_failed_at(work: str) -> bool:
    """Whether any predecessor has died of `work`."""
    return briefing is not None and _as_stored(work) in briefing.failed_work


def _as_stored(work: str) -> str:
    return _fitted(work, Heartbeat.work.size).decode()


@contextlib.contextmanager
def giving_up_if_hopeless() -> Iterator[None]:
    """On bad input or a full disk, exit and say that a restart would not help."""
    try:
        yield
    except Exception as error:
        if not (isinstance(error, PaddockError) or is_disk_full(error)):
            raise
        _heartbeat.verdict = _fitted(explain(error), Heartbeat.verdict.size)
        sys.exit(1)


def announce(event: str, **details: Any) -> None:
    """Add to the experiment's events. The supervisor shows the user any `warning` among them."""
    line = ", ".join([event, *(f"{key}: {value}" for key, value in details.items())])
    sys.stdout.write(f"{line}\n")  # In one piece, as ranks share a log.
    if briefing:
        places = Path(briefing.events_file), Path(briefing.step_folder)
        append_event(*places, event, briefing.name, os.getpid(), **details)


@functools.cache
def announce_not_repeatable(reason: str) -> None:
    """The manifest and the page will say so."""
    announce(NOT_REPEATABLE, warning=reason)


def _fitted(text: str, size: int) -> bytes:
    return text.encode(errors="replace")[:size].decode(errors="ignore").encode()
