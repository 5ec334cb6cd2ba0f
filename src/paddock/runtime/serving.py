"""Worker processes that answer requests on a Unix socket: how they serve, and their spec."""

import functools
import os
import selectors
import socket
import sys
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TYPE_CHECKING, Any

from paddock.runtime import heartbeat
from paddock.runtime.messages import decode, encode
from paddock.runtime.spec import ProcessSpec, maths_threads

if TYPE_CHECKING:  # A worker has no use for the supervisor, and should start quickly.
    from paddock.runtime.supervisor import Supervisor

_PROBE_TIMEOUT_S = 0.5


def serve(answer: Callable[..., Any], address: Path) -> None:
    """Answer every client, for ever: the learner and the supervisor's probe come and go."""
    address.unlink(missing_ok=True)
    listener = socket.create_server(str(address), family=socket.AF_UNIX)
    print(f"Listening on {address}")
    selector = selectors.DefaultSelector()
    selector.register(listener, selectors.EVENT_READ)
    while True:
        with heartbeat.waiting():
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
    extra = {}
    try:
        with heartbeat.waiting():
            if not (request := client.recv_bytes()):
                extra["descriptor"] = receive_descriptor(client)
                request = client.recv_bytes()
    except (EOFError, OSError):
        return False
    reply = encode(answer(*decode(request), **extra))
    heartbeat.report_progress(0)  # It is ready, even if the learner got in before the probe.
    try:
        with heartbeat.waiting():
            client.send_bytes(reply)
    except OSError:
        return False
    return True


def send_descriptor(connection: Connection, descriptor: int) -> None:
    """The answer to the next request gets it, as its keyword `descriptor`."""
    connection.send_bytes(b"")
    with socket.socket(fileno=os.dup(connection.fileno())) as same:
        socket.send_fds(same, [b"."], [descriptor])


def receive_descriptor(connection: Connection) -> int:
    with socket.socket(fileno=os.dup(connection.fileno())) as same:
        if not (descriptors := socket.recv_fds(same, 1, 1)[1]):
            raise EOFError
    os.set_inheritable(descriptors[0], False)
    return descriptors[0]


def served_worker(
    supervisor: "Supervisor", name: str, module: str, *arguments: str
) -> tuple[ProcessSpec, Path]:
    """A simulator process and its address. `module` takes that first, for `serve`."""
    address = supervisor.private_folder / f"{name}.socket"
    return ProcessSpec(
        name=name,
        argv=[sys.executable, "-m", module, str(address), *arguments],
        environment=maths_threads(1),
        is_ready=functools.partial(_answers, address),
        has_heartbeat=True,
        memory_cap_mb=supervisor.site.simulator_memory_mb,
        container=supervisor.site.containers.simulators,
    ), address


def _answers(address: Path) -> bool:
    try:
        with socket.socket(socket.AF_UNIX) as probe:
            probe.setblocking(False)  # Unanswered probes fill a frozen worker's backlog.
            probe.connect(str(address))
            probe.setblocking(True)
            connection = Connection(probe.detach())
        with connection:
            connection.send_bytes(encode(["describe"]))
            return connection.poll(_PROBE_TIMEOUT_S) and bool(connection.recv_bytes())
    except (OSError, EOFError):
        return False
