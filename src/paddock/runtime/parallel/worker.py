"""A local worker: `python -m paddock.runtime.parallel.worker ADDRESS STEP_FOLDER`."""

import sys
from pathlib import Path
from typing import Any

from paddock.runtime import heartbeat
from paddock.runtime.endings import stop_on_signals
from paddock.runtime.parallel.driver import worker_function_of
from paddock.runtime.serving import serve
from paddock.store.steps import Step


def main(address: Path, folder: Path) -> None:
    answer = worker_function_of(Step.load(folder))

    def reply(command: str, task: Any = None) -> Any:
        if command != "answer":  # The supervisor's probe.
            return None
        answered = answer(task)
        heartbeat.count_progress()
        return answered

    serve(reply, address)


if __name__ == "__main__":
    stop_on_signals()  # So that a task under way closes its environments.
    with heartbeat.giving_up_if_hopeless():
        main(*map(Path, sys.argv[1:]))
