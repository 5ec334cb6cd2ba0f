"""A simulator process: it builds its chunks, then answers requests on a Unix socket."""

import contextlib
import json
import sys
from pathlib import Path

from paddock.envs.chunks import ChunkHost
from paddock.envs.settings import ChunkSpec
from paddock.runtime import heartbeat
from paddock.runtime.endings import stop_on_signals
from paddock.runtime.serving import serve

if __name__ == "__main__":
    specs = [ChunkSpec.parse(spec) for spec in json.loads(Path(sys.argv[2]).read_text())]
    stop_on_signals()  # Environments are to be closed, and a server's client to disconnect.
    with heartbeat.giving_up_if_hopeless(), contextlib.ExitStack() as at_exit:
        host = ChunkHost(specs, on_step=heartbeat.count_progress)
        if specs[0].carries_state:
            at_exit.callback(host.close)
        serve(host.answer, Path(sys.argv[1]))
