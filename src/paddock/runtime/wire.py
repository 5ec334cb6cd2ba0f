"""What the nodes of one job say to its hub, and how: a line of JSON, answered by another.

Both tell a whole state and no change, so a node that comes back needs no history.
"""

import json
import os
import secrets
import socket
import time
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple

_LONGEST_LINE_BYTES = 2**16
_SECRET = "steps/secret"


class State(StrEnum):
    STARTING = "starting"
    READY = "ready"
    WORKING = "working"
    FINISHED = "finished"
    FAILED = "failed"
    HOPELESS = "hopeless"


class Report(NamedTuple):
    """From a node, about its part in the work that all do together."""

    secret: str
    node: int
    round: int = -1
    state: str = State.STARTING
    cause: str = ""
    beats: int = 0
    progress: int = -1


class Order(NamedTuple):
    """From the hub. A new round means: stop the work, and say when you are ready again."""

    step: str
    round: int = 0
    cause: str = ""
    """Why the last round ended."""
    rendezvous: tuple[str, int] | None = None
    """Where the workers find each other. It is given once all nodes are ready, and means "go"."""
    beats: int = 0
    """Of all nodes' workers together."""
    end: str = ""
    """`DONE`, or why the node is to leave early."""


DONE = "done"


class Line:
    """It never blocks. Every failure, nonsense included, is a `ConnectionError`."""

    def __init__(self, connection: socket.socket) -> None:
        connection.setblocking(False)
        self.socket, self._unread, self._heard_s = connection, b"", time.monotonic()

    @property
    def silent_s(self) -> float:
        return time.monotonic() - self._heard_s

    def send(self, message: Report | Order) -> None:
        try:
            self.socket.sendall(json.dumps(message).encode() + b"\n")
        except OSError as error:
            raise ConnectionError(error) from None

    def receive(self, kind: type[Report] | type[Order]) -> list[Any]:
        try:
            if not (block := self.socket.recv(_LONGEST_LINE_BYTES)):
                raise ConnectionError("closed")
            *lines, self._unread = (self._unread + block).split(b"\n")
            messages = [kind(*json.loads(line)) for line in lines]
        except BlockingIOError:
            return []
        except (OSError, ValueError, TypeError, RecursionError) as error:
            raise ConnectionError(error) from None
        if len(self._unread) > _LONGEST_LINE_BYTES:
            raise ConnectionError("a line that is too long")
        if messages:
            self._heard_s = time.monotonic()
        return messages


def make_secret(experiment_folder: Path) -> str:
    """Only who can read this file may join. It is kept, since NFS shows a change only late."""
    if not (secret := read_secret(experiment_folder)):
        (path := experiment_folder / _SECRET).parent.mkdir(exist_ok=True)
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT, 0o600)
        with os.fdopen(descriptor, "w") as file:
            file.write(secret := secrets.token_hex(16))
    return secret


def read_secret(experiment_folder: Path) -> str:
    path = experiment_folder / _SECRET
    return path.read_text() if path.exists() else ""


def parse_address(text: str) -> tuple[str, int]:
    host, _, port = text.rpartition(":")
    return host, int(port)
