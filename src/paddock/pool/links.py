"""The pool's line to one host of chunks. Sending and receiving are apart, so hosts overlap."""

from collections.abc import Sequence
from multiprocessing.connection import Client
from pathlib import Path
from typing import Any, Protocol

from paddock.pool.chunks import ChunkHost
from paddock.pool.messages import decode, encode


class Link(Protocol):
    def send(self, command: str, arguments: Sequence[Any] = ()) -> None: ...

    def receive(self) -> list[Any]: ...

    def close(self) -> None: ...


class LocalLink:
    def __init__(self, host: ChunkHost) -> None:
        self._host = host
        self._reply: list[Any] = []

    def send(self, command: str, arguments: Sequence[Any] = ()) -> None:
        self._reply = self._host.answer(command, arguments)

    def receive(self) -> list[Any]:
        return self._reply

    def close(self) -> None:
        self._host.close()


class WorkerLink:
    def __init__(self, address: Path) -> None:
        self._connection = Client(str(address), "AF_UNIX")

    def send(self, command: str, arguments: Sequence[Any] = ()) -> None:
        self._connection.send_bytes(encode([command, arguments]))

    def receive(self) -> list[Any]:
        return decode(self._connection.recv_bytes())

    def close(self) -> None:
        self._connection.close()
