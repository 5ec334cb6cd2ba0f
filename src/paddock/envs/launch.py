"""Start simulator workers under a supervisor."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from paddock.envs.settings import ChunkSpec
from paddock.files import write_json
from paddock.runtime.serving import served_worker
from paddock.runtime.supervised import add_server
from paddock.runtime.supervisor import Supervisor


def add_workers(
    supervisor: Supervisor,
    chunks: Sequence[ChunkSpec],
    cores: int,
    ranks: int = 1,
    *,
    forks: bool = False,
) -> list[Path]:
    """Assign `chunks` round-robin to ranks, and each rank's round-robin to its workers.

    Returns the workers' addresses rank by rank, for `Pool.connect`. With `forks`, a dead worker's
    replacement comes from a fork server.
    """
    server = chunks[0].server
    workers = len(chunks) if server else supervisor.site.workers_for(len(chunks), cores, ranks)
    addresses = []
    for index in range(workers):
        name = f"simulator-{index}"
        recipe = supervisor.private_folder / f"{name}.json"
        rank, slot = divmod(index, workers // ranks)
        share = chunks[rank::ranks][slot :: workers // ranks]
        write_json(recipe, [chunk.plain() for chunk in share], durable=False)
        worker, address = served_worker(supervisor, name, "paddock.envs.worker", str(recipe))
        if forks and not server:
            worker = replace(worker, preload=("paddock.envs.chunks:preload", str(recipe)))
        supervisor.add(add_server(supervisor, server, worker, index) if server else worker)
        addresses.append(address)
    return addresses
