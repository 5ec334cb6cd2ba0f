"""Take what the programs have made. This is a step of its own, so a typo costs no rerun."""

import json
import logging
import math
from pathlib import Path

from paddock.errors import InputError
from paddock.files import copy_file, hash_file, hash_json
from paddock.store.steps import Result
from paddock.studies.programs.placeholders import Placeholders
from paddock.studies.programs.program import matching

log = logging.getLogger(__name__)
_PADDOCKS_OWN = {
    *("done", "events.jsonl", "manifest.json", "metrics.json", "steps", "films"),
    *("step.json", "result.json", "origin.json", "progress.json", "outputs", "job.log"),
    *("error.txt", ".lock", "cost.json", "index.html", "tables", "dependencies", "data"),
}
_MOST_METRICS_BYTES = 2**24


def collect_outputs(
    folder: Path, fill: Placeholders, publish: list[str], metrics: str | None
) -> Result:
    hashes: dict[str, str] = {}
    for pattern in fill.words(publish):
        if not (files := [each for each in matching([pattern]) if each.is_file()]):
            log.warning("Warning: there is no %s to publish.", pattern)
        for file in files:
            if file.name in _PADDOCKS_OWN or file.name in hashes:
                log.warning("Warning: %s is not published, as its name is taken.", file)
            else:
                copy_file(file, folder / file.name)
                hashes[file.name] = hash_file(file)
    numbers = _read_metrics(Path(fill.text(metrics))) if metrics else {}
    return Result(hash_json([hashes, numbers]), numbers, list(hashes))


def _read_metrics(path: Path) -> dict[str, float]:
    try:
        with path.open("rb") as file:
            given = dict(json.loads(file.read(_MOST_METRICS_BYTES)))
    except OSError as error:
        raise InputError(f"Setting 'metrics': cannot read {path}: {error.strerror}.") from None
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError(f"{path} must be a JSON object of up to 16 MiB: {error}") from None
    numbers = {key: each for key, each in given.items() if type(each) in (int, float)}
    return {key: each for key, each in numbers.items() if abs(each) < math.inf}
