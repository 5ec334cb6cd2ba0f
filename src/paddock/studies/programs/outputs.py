"""Take what the programs have made. This is a step of its own, so a typo costs no rerun."""

import itertools
import json
import logging
import math
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from paddock.config.user_files import MOST_LEVELS
from paddock.errors import InputError
from paddock.files import copy_file, hash_file, hash_json
from paddock.store.steps import Result
from paddock.studies.programs.placeholders import Placeholders
from paddock.studies.programs.program import matching
from paddock.training.history import HISTORY_FILE, VALIDATION_FILE, read_history

log = logging.getLogger(__name__)
_PADDOCKS_OWN = {
    *("done", "events.jsonl", "manifest.json", "metrics.json", "steps", "films"),
    *("step.json", "result.json", "origin.json", "progress.json", "outputs", "job.log"),
    *("error.txt", ".lock", "cost.json", "index.html", "tables", "dependencies", "data"),
}
_MOST_METRICS_BYTES, _MOST_METRICS = 2**24, 100_000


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
    for name in sorted(hashes.keys() & {HISTORY_FILE, VALIDATION_FILE}):
        if max(map(len, read_history(folder, name)), default=0) < 2:
            log.warning(
                "Warning: %s cannot be plotted. It needs a header and two columns of numbers, "
                "separated by commas, in UTF-8.",
                name,
            )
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
    numbers = list(itertools.islice(_numbers_in(given, path), _MOST_METRICS + 1))
    if len(numbers) > _MOST_METRICS:
        raise InputError(f"{path} has over {_MOST_METRICS:,} numbers. Publish long series apart.")
    if twins := [key for key, count in Counter(key for key, _ in numbers).items() if count > 1]:
        raise InputError(f"In {path}, two numbers would be called {twins[0]}. Rename one.")
    return dict(numbers)


def _numbers_in(value: Any, path: Path, keys: tuple[str, ...] = ()) -> Iterator[tuple[str, float]]:
    """{"test": {"loss": [3, 2]}} gives test/loss/0 and test/loss/1."""
    if len(keys) > MOST_LEVELS:
        raise InputError(f"{path} is nested deeper than {MOST_LEVELS} levels. Flatten it.")
    if isinstance(value, dict | list):
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _numbers_in(each, path, (*keys, str(key)))
    elif type(value) in (int, float) and abs(value) < math.inf:
        yield "/".join(keys), value
