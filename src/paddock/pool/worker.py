"""A simulator process: it builds its chunks, then answers requests on a Unix socket."""

import json
import selectors
import socket
import sys
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from paddock.experiment.endings import stop_on_signals
from paddock.pool.chunks import ChunkHost
from paddock.pool.messages import decode, encode
from paddock.pool.settings import ChunkSpec
from paddock.supervisor import pulse


def serve(answer: Callable[..., Any], address: Path) -> None:
    """Answer every client, for ever: the learner and the supervisor's probe come and go."""
    address.unlink(missing_ok=True)
    listener = socket.create_server(str(address), family=socket.AF_UNIX)
    print(f"Listening on {address}")
    selector = selectors.DefaultSelector()
    selector.register(listener, selectors.EVENT_READ)
    while True:
        with pulse.waiting():
            events = selector.select()
        for ready, _ in events:
            if ready.fileobj is listener:
                client = Connection(listener.accept()[0].detach())
                selector.register(client, selectors.EVENT_READ, client)
            elif not _reply(answer, ready.data):
                selector.unregister(ready.data)
                ready.data.close()


def _reply(answer: Callable[..., Any], client: Connection) -> bool:
    """Returns whether the client is still there."""
    try:
        with pulse.waiting():
            request = client.recv_bytes()
    except (EOFError, OSError):
        return False
    reply = encode(answer(*decode(request)))
    pulse.report_progress(0)  # It is ready, even if the learner got in before the probe.
    try:
        with pulse.waiting():
            client.send_bytes(reply)
    except OSError:
        return False
    return True


if __name__ == "__main__":
    specs = [ChunkSpec.parse(spec) for spec in json.loads(Path(sys.argv[2]).read_text())]
    if specs[0].server:  # Its client must get the chance to leave in good order.
        stop_on_signals()
    with pulse.giving_up_if_hopeless():
        serve(ChunkHost(specs, on_step=pulse.count_progress).answer, Path(sys.argv[1]))
