"""A simulator process: it builds its chunks, then answers requests on a Unix socket."""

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
    if specs[0].server:  # The server's client needs to disconnect cleanly.
        stop_on_signals()
    with heartbeat.giving_up_if_hopeless():
        serve(ChunkHost(specs, on_step=heartbeat.count_progress).answer, Path(sys.argv[1]))
