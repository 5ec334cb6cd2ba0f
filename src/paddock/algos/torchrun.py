"""Start torchrun: `... PRIVATE_FOLDER RANKS_HERE NODES NODE -m MODULE ...`.

Several nodes meet where their hub has said. One node uses files, since torch's TCP store listens
on every interface. They are new for each start, or it would wait for ranks that were killed.
"""

import os
import sys
import tempfile

from torch.distributed import run
from torch.distributed.elastic.multiprocessing.errors import ChildFailedError

from paddock.training.ranks import STORE_VARIABLE

if __name__ == "__main__":
    private_folder, ranks_here, nodes, node, *program = sys.argv[1:]
    folder = tempfile.mkdtemp(dir=private_folder)
    options = {"nproc-per-node": ranks_here, "nnodes": nodes, "max-restarts": 0, "log-dir": folder}
    if nodes == "1":
        os.environ[STORE_VARIABLE] = f"{folder}/ranks"
        options |= {
            "rdzv-backend": "c10d",
            "rdzv-conf": "store_type=file",
            "rdzv-endpoint": f"{folder}/rendezvous",
            "local-addr": "127.0.0.1",
        }
    else:
        options |= {
            "node-rank": node,
            "master-addr": os.environ["MASTER_ADDR"],
            "master-port": os.environ["MASTER_PORT"],
        }
    try:
        run.main([*(f"--{key}={value}" for key, value in options.items()), *program])
    except ChildFailedError as error:
        # Its own report is long, and would push the rank's traceback out of the log's last lines.
        rank, failure = error.get_first_failure()
        sys.exit(f"Rank {rank} (pid {failure.pid}) ended with status {failure.exitcode}.")
