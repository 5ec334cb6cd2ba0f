"""Keep other machines out of a folder, on a disk whose `flock` holds only within one.

A lease is a link to its machine's name. Its holder keeps it fresh, so a dead one's runs out.
"""

import contextlib
import functools
import os
import socket
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

LEASE_FILE = ".lease"
# Lustre's option, and NFS's three.
_LOCAL_LOCKS = {"localflock", "local_lock=flock", "local_lock=all", "nolock"}
_RENEWED_EVERY_S, _LASTS_S = 5.0, 60.0


@functools.cache
def _mounts() -> dict[Path, bool]:
    mounts = psutil.disk_partitions(all=True)
    return {Path(e.mountpoint): not _LOCAL_LOCKS.isdisjoint(e.opts.split(",")) for e in mounts}


def has_local_locks(folder: Path) -> bool:
    real, mounts = folder.resolve(), _mounts()
    return next((mounts[each] for each in (real, *real.parents) if each in mounts), False)


def is_held_elsewhere(folder: Path) -> bool:
    lease = folder / LEASE_FILE
    return not _is_abandoned(lease) and lease.is_symlink()


@contextlib.contextmanager
def leased(folder: Path, patience_s: float) -> Iterator[bool]:
    """Gives whether it was had in time. The caller must hold this machine's `flock`."""
    if not has_local_locks(folder):
        yield True
        return
    lease, deadline_s, is_over = (
        folder / LEASE_FILE,
        time.monotonic() + patience_s,
        threading.Event(),
    )
    while not _take(lease):
        if time.monotonic() > deadline_s:
            yield False
            return
        time.sleep(0.2)

    def renew() -> None:
        while not is_over.wait(_RENEWED_EVERY_S):
            with contextlib.suppress(OSError):
                os.utime(lease, follow_symlinks=False)

    threading.Thread(target=renew, daemon=True).start()
    try:
        yield True
    finally:
        is_over.set()
        if not is_held_elsewhere(folder):  # It may have run out while this machine stood still.
            lease.unlink(missing_ok=True)


def _take(lease: Path) -> bool:
    # Machines take turns to remove a dead one's lease. Otherwise the slower of two would remove
    # the lease that the faster has just taken.
    if _is_abandoned(turn := lease.with_suffix(".takeover")):
        turn.unlink(missing_ok=True)
    if _is_abandoned(lease) and _create(turn):
        if _is_abandoned(lease):
            lease.unlink(missing_ok=True)
        turn.unlink(missing_ok=True)
    return _create(lease)


def _is_abandoned(link: Path) -> bool:
    """One in this machine's name is too, since `flock` tells whether its holder lives."""
    try:
        has_run_out = time.time() - link.lstat().st_mtime >= _LASTS_S
        return has_run_out or link.readlink().name == socket.gethostname()
    except FileNotFoundError:
        return False


def _create(link: Path) -> bool:
    with contextlib.suppress(FileExistsError):
        link.symlink_to(socket.gethostname())
        return True
    return False
