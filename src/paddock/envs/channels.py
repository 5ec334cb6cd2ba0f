"""Two ways to reach a host of chunks. Replies come in the order of their requests."""

import contextlib
import os
import time
from collections import deque
from multiprocessing.connection import Client, Connection
from pathlib import Path
from typing import Any, Protocol

from paddock.envs.chunks import ChunkHost
from paddock.envs.generators import generators_preserved
from paddock.runtime import heartbeat
from paddock.runtime.messages import decode, encode
from paddock.runtime.serving import send_descriptor

_RETRY_S = 0.01
# Well within a Unix socket's buffer, which is 208 KiB unless someone has changed it.
_NEVER_BLOCKS_BYTES = 2**15


class HostLost(Exception):
    """The worker died. The supervisor will start another at the same address."""


class Channel(Protocol):
    name: str

    def connect(self) -> None: ...

    def send(self, *request: Any, descriptor: int | None = None) -> None:
        """Takes the arguments of `ChunkHost.answer`. A loss shows only in `receive`."""

    def receive(self) -> list[Any]: ...

    def close(self) -> None: ...


class LocalChannel:
    name = "this process"

    def __init__(self, host: ChunkHost) -> None:
        self._host = host
        self._replies: deque[list[Any]] = deque()

    def connect(self) -> None:
        self._replies.clear()

    def send(self, *request: Any, descriptor: int | None = None) -> None:
        theirs = None if descriptor is None else os.dup(descriptor)
        with generators_preserved():  # The learner's draws must be as with a worker.
            self._replies.append(self._host.answer(*request, descriptor=theirs))

    def receive(self) -> list[Any]:
        return self._replies.popleft()

    def close(self) -> None:
        self._host.close()


class WorkerChannel:
    """It waits without a deadline of its own: judging the worker is the supervisor's job."""

    _connection: Connection

    def __init__(self, address: Path) -> None:
        self._address, self.name = address, address.stem
        self._early: deque[bytes] = deque()
        self._owed = 0

    def connect(self) -> None:
        self._early.clear()
        self._owed = 0
        with heartbeat.waiting():
            while True:
                try:
                    self._connection = Client(str(self._address), "AF_UNIX")
                    return
                except (FileNotFoundError, ConnectionError):
                    time.sleep(_RETRY_S)

    def send(self, *request: Any, descriptor: int | None = None) -> None:
        message = encode(request)
        with heartbeat.waiting(), contextlib.suppress(OSError, EOFError):
            # Otherwise each side could block for good, writing what the other does not yet read.
            while len(message) > _NEVER_BLOCKS_BYTES and len(self._early) < self._owed:
                self._early.append(self._connection.recv_bytes())
            if descriptor is not None:
                send_descriptor(self._connection, descriptor)
            self._connection.send_bytes(message)
        self._owed += 1

    def receive(self) -> list[Any]:
        self._owed -= 1
        try:
            with heartbeat.waiting():
                reply = self._early.popleft() if self._early else self._connection.recv_bytes()
        except (OSError, EOFError):
            self._connection.close()
            raise HostLost from None
        return decode(reply)

    def close(self) -> None:
        self._connection.close()
