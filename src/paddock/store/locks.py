"""Locks that die with their holder, so that there is never anything to unlock."""

import contextlib
import fcntl
import json
import os
import socket
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

from paddock.errors import PaddockError
from paddock.store import leases

LOCK_FILE = ".lock"
# Long enough for a holder that is only looking, or is just being killed.
_PATIENCE_S = 2.0


class Holder(NamedTuple):
    pid: int
    host: str

    def __str__(self) -> str:
        return f"pid {self.pid} on {self.host}"


class Busy(PaddockError):
    """Someone else holds the lock."""


@contextlib.contextmanager
def lock(folder: Path, patience_s: float = _PATIENCE_S) -> Iterator[None]:
    """Be the only writer of `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / LOCK_FILE).open("a") as file, contextlib.ExitStack() as held:
        if not (
            take_turn(file, patience_s) and held.enter_context(leases.leased(folder, patience_s))
        ):
            raise Busy(f"Another run ({holder(folder)}) is working in {folder}.")
        # On a full disk the holder goes unnamed, so that `paddock clean` can still make room.
        with contextlib.suppress(OSError):
            (folder / LOCK_FILE).write_text(json.dumps([os.getpid(), socket.gethostname()]))
        yield


def holder(folder: Path) -> Holder | None:
    """Who is working in `folder`. The pid is 0 if the holder has not said."""
    try:
        with (folder / LOCK_FILE).open() as file:
            is_free = _try(file, fcntl.LOCK_SH) and not leases.is_held_elsewhere(folder)
            return None if is_free else Holder(*json.load(file))
    except FileNotFoundError:
        return None
    except ValueError:
        return Holder(0, "an unknown machine")


def take_turn(file: IO[Any], patience_s: float) -> bool:
    """Lock an open file until it is closed. Returns whether that worked in time."""
    deadline_s = time.monotonic() + patience_s
    while not _try(file, fcntl.LOCK_EX):
        if time.monotonic() > deadline_s:
            return False
        time.sleep(0.02)
    return True


def _try(file: IO[Any], kind: int) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
