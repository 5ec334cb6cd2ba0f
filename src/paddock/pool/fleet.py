"""Start simulator workers under a supervisor."""

import functools
import socket
import sys
from collections.abc import Sequence
from multiprocessing.connection import Connection
from pathlib import Path

from paddock.experiment.files import write_json
from paddock.pool.messages import encode
from paddock.pool.settings import ChunkSpec
from paddock.supervisor.spec import ProcessSpec, maths_threads
from paddock.supervisor.steps import add_server
from paddock.supervisor.supervisor import Supervisor

_PROBE_TIMEOUT_S = 0.5


def add_workers(
    supervisor: Supervisor, chunks: Sequence[ChunkSpec], cores: int, ranks: int = 1
) -> list[Path]:
    """Deal `chunks` out to ranks, and each rank's to its workers, like cards.

    Returns the workers' addresses rank by rank, for `Pool.connect`.
    """
    server = chunks[0].server
    workers = len(chunks) if server else supervisor.site.workers_for(len(chunks), cores, ranks)
    addresses = []
    for index in range(workers):
        name = f"simulator-{index}"
        recipe = supervisor.private_folder / f"{name}.json"
        rank, place = divmod(index, workers // ranks)
        share = chunks[rank::ranks][place :: workers // ranks]
        write_json(recipe, [chunk.plain() for chunk in share], durable=False)
        worker, address = served_worker(supervisor, name, "paddock.pool.worker", str(recipe))
        supervisor.add(add_server(supervisor, server, worker, index) if server else worker)
        addresses.append(address)
    return addresses


def served_worker(
    supervisor: Supervisor, name: str, module: str, *arguments: str
) -> tuple[ProcessSpec, Path]:
    """A simulator process and its address. `module` takes that first, for `worker.serve`."""
    address = supervisor.private_folder / f"{name}.socket"
    return ProcessSpec(
        name=name,
        argv=[sys.executable, "-m", module, str(address), *arguments],
        environment=maths_threads(1),
        is_ready=functools.partial(_answers, address),
        has_pulse=True,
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
