"""The pool's line to one host of chunks. Replies come in the order of their requests."""

from collections import deque
from multiprocessing.connection import Client
from pathlib import Path
from typing import Any, Protocol

from paddock.pool.chunks import ChunkHost, Requests
from paddock.pool.messages import decode, encode


class Link(Protocol):
    def send(self, command: str, requests: Requests = ()) -> None: ...

    def receive(self) -> list[Any]: ...

    def close(self) -> None: ...


class LocalLink:
    def __init__(self, host: ChunkHost) -> None:
        self._host = host
        self._replies: deque[list[Any]] = deque()

    def send(self, command: str, requests: Requests = ()) -> None:
        self._replies.append(self._host.answer(command, requests))

    def receive(self) -> list[Any]:
        return self._replies.popleft()

    def close(self) -> None:
        self._host.close()


class WorkerLink:
    def __init__(self, address: Path) -> None:
        self._connection = Client(str(address), "AF_UNIX")

    def send(self, command: str, requests: Requests = ()) -> None:
        self._connection.send_bytes(encode([command, requests]))

    def receive(self) -> list[Any]:
        return decode(self._connection.recv_bytes())

    def close(self) -> None:
        self._connection.close()
