"""Call a function that needs CARLA from outside any step, in a supervised process with a server."""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any

from paddock.config.factories import resolve
from paddock.config.settings import SiteSettings
from paddock.driving.carla.server import require_carla, serve
from paddock.files import read_json, write_json
from paddock.runtime import heartbeat
from paddock.runtime.endings import stop_on_signals
from paddock.runtime.spec import ProcessSpec, maths_threads
from paddock.runtime.supervisor import Supervisor


def call_with_carla(site: SiteSettings, function: str, *arguments: Any) -> Any:
    """`function` is a `module:function` that takes and returns JSON values. It gets one try."""
    require_carla(site, servers=1)
    folder = Path(tempfile.mkdtemp(prefix="paddock-carla-"))  # Kept, for the sake of the logs.
    answer, once = folder / "answer.json", site.model_copy(update={"restarts": 0})
    argv = [sys.executable, "-m", __name__, function, json.dumps(arguments), str(answer)]
    client = ProcessSpec("client", argv, maths_threads(1), has_heartbeat=True)
    with Supervisor(folder, folder / "events.jsonl", once) as supervisor:
        supervisor.add(serve(supervisor, client, index=0))
        supervisor.wait_for(client.name)
    return read_json(answer)


if __name__ == "__main__":
    stop_on_signals()
    with heartbeat.giving_up_if_hopeless():
        write_json(Path(sys.argv[3]), resolve(sys.argv[1])(*json.loads(sys.argv[2])))
        heartbeat.report_leaving()
