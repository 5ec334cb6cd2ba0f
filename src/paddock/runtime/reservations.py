"""Ports and GPU slots that no other job on this machine will take.

A reservation is a socket bound to a name in Linux's abstract namespace, and never listened on.
Unlike a lock file it is seen by every user, and it leaves nothing behind when its holders die.
"""

import contextlib
import os
import socket
from collections.abc import Sequence

from paddock.errors import PaddockError

# Below 32768, where the kernel starts to hand out ports for outgoing connections.
_PORTS = range(20_000, 32_768)


class Reservations:
    def __init__(self) -> None:
        self.held: list[socket.socket] = []

    def ports(self, count: int, node: int = 0, nodes: int = 1) -> range:
        """A block of neighbouring ports that are unreserved and unused.

        Of several `nodes`, each has its own numbers: programs name files on shared disks by them.
        """
        share = _PORTS[len(_PORTS) * node // nodes : len(_PORTS) * (node + 1) // nodes]
        block: list[socket.socket] = []
        for port in share:
            if _is_unused(port) and (reservation := _reserve(f"port {port}")):
                block.append(reservation)
            else:
                _release(block)
            if len(block) == count:
                self.held += block
                return range(port - count + 1, port + 1)
        _release(block)
        raise PaddockError(
            f"No {count} neighbouring ports are free from {share[0]} to {share[-1]}."
        )

    def gpu(self, ids: Sequence[str], slots_per_gpu: int = 1) -> str | None:
        """The id of a GPU with a free slot, or None. Each gets one user before any gets two."""
        # SLURM has already kept jobs apart, and may call the first GPU of each of them 0.
        job = os.getenv("SLURM_JOB_ID", "")
        for slot in range(slots_per_gpu):
            for gpu in ids:
                if self.take(f"gpu {gpu} slot {slot} {job}"):
                    return gpu
        return None

    def take(self, name: str) -> bool:
        """Anything else that has a name. Returns whether it was free."""
        if reservation := _reserve(name):
            self.held.append(reservation)
        return reservation is not None

    def release(self) -> None:
        _release(self.held)


def _reserve(name: str) -> socket.socket | None:
    reservation = socket.socket(socket.AF_UNIX)
    try:
        reservation.bind(f"\0paddock {name}")
    except OSError:
        reservation.close()
        return None
    return reservation


def _release(reservations: list[socket.socket]) -> None:
    while reservations:
        reservations.pop().close()


def _is_unused(port: int) -> bool:
    with socket.socket() as trial, contextlib.suppress(OSError):
        trial.bind(("127.0.0.1", port))
        return True
    return False
