"""A local worker: `python -m paddock.parallel.worker ADDRESS STEP_FOLDER`."""

import sys
from pathlib import Path
from typing import Any

from paddock.experiment.steps import Step
from paddock.parallel.lead import answer_of
from paddock.pool.worker import serve
from paddock.supervisor import pulse


def main(address: Path, folder: Path) -> None:
    answer = answer_of(Step.load(folder))

    def reply(command: str, task: Any = None) -> Any:
        if command != "answer":  # The supervisor's probe.
            return None
        answered = answer(task)
        pulse.count_progress()
        return answered

    serve(reply, address)


if __name__ == "__main__":
    with pulse.giving_up_if_hopeless():
        main(*map(Path, sys.argv[1:]))
