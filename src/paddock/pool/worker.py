"""A simulator process: it builds its chunks, then answers requests on a Unix socket."""

import json
import socket
import sys
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import cast

from paddock.pool.chunks import ChunkHost
from paddock.pool.messages import decode, encode
from paddock.pool.settings import ChunkSpec


def serve(host: ChunkHost, address: Path) -> None:
    """Answer every client, for ever: the learner and the supervisor's probe come and go."""
    address.unlink(missing_ok=True)
    listener = socket.create_server(str(address), family=socket.AF_UNIX)
    print(f"Listening on {address}")
    clients: list[Connection] = []
    while True:
        for source in wait([listener, *clients]):
            if source is listener:
                clients.append(Connection(listener.accept()[0].detach()))
            elif not _answer(host, client := cast(Connection, source)):
                clients.remove(client)
                client.close()


def _answer(host: ChunkHost, client: Connection) -> bool:
    """Returns whether the client is still there."""
    try:
        request = client.recv_bytes()
    except (EOFError, OSError):
        return False
    reply = encode(host.answer(*decode(request)))
    try:
        client.send_bytes(reply)
    except OSError:
        return False
    return True


if __name__ == "__main__":
    specs = [ChunkSpec.parse(spec) for spec in json.loads(Path(sys.argv[2]).read_text())]
    serve(ChunkHost(specs), Path(sys.argv[1]))
