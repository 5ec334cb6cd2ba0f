"""Start torchrun with a rendezvous file of its own: `... PRIVATE_FOLDER RANKS -m MODULE ...`.

In the file of an earlier start it would wait for a node that was killed.
"""

import sys
import tempfile

from torch.distributed import run
from torch.distributed.elastic.multiprocessing.errors import ChildFailedError

if __name__ == "__main__":
    private_folder, ranks, *program = sys.argv[1:]
    folder = tempfile.mkdtemp(dir=private_folder)
    options = {
        "nproc-per-node": ranks,
        "max-restarts": 0,
        "rdzv-backend": "c10d",
        "rdzv-conf": "store_type=file",
        "rdzv-endpoint": f"{folder}/rendezvous",
        "local-addr": "127.0.0.1",
        "log-dir": folder,
    }
    try:
        run.main([*(f"--{key}={value}" for key, value in options.items()), *program])
    except ChildFailedError as error:
        # Its own report is long, and would push the rank's traceback out of the log's last lines.
        rank, failure = error.get_first_failure()
        sys.exit(f"Rank {rank} (pid {failure.pid}) ended with status {failure.exitcode}.")
