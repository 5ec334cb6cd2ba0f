from pathlib import Path

from paddock import Step
from paddock.runtime.awaiting import await_job


def main(output: str) -> None:
    await_job(Step.load(Path(output).parents[1]))
