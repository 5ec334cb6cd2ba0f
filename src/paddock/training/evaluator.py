"""Evaluation on a Gymnasium task. All studies play the same episodes, so their scores compare."""

import math
from collections.abc import Callable, Sequence
from statistics import fmean, pstdev

from paddock.errors import PaddockError
from paddock.files import hash_json, write_versioned
from paddock.runtime import heartbeat
from paddock.runtime.records import Record, RecordStore
from paddock.seeds import derive_seed
from paddock.store.steps import Result, Step

RECORDS_FILE, RECORDS_FORMAT = "records.json", 1

PlayEpisodes = Callable[[Sequence[int]], Sequence[Record]]
"""Plays one episode for each seed. Each record has at least a `return` and a `length`."""


def episode_seed(seed: int, index: int) -> int:
    """The seed of a held-out episode. Training derives its seeds for other purposes."""
    return derive_seed(seed, "evaluation", index)


def evaluate_episodes(
    step: Step, play: PlayEpisodes, batch_size: int, baselines: Sequence[str] = ()
) -> Result:
    """Play the episodes that have no record yet, and summarise all of them.

    `baselines` are the keys of further returns in each record, whose means become metrics.
    """
    store = RecordStore(step.folder, "episodes", step.settings["episodes"])
    heartbeat.report_progress(store.done)
    missing = store.missing()
    for first in range(0, len(missing), batch_size):
        indices = missing[first : first + batch_size]
        seeds = [episode_seed(step.settings["seed"], index) for index in indices]
        for index, record in zip(indices, play(seeds), strict=True):
            for key in ("return", *baselines):
                if not math.isfinite(record[key]):
                    raise PaddockError(
                        f"{step.settings['env']['id']} gave test episode {index} a return of "
                        f"{record[key]}. Check its rewards."
                    )
            store.add(index, {"index": index, **record})

    records = store.read()
    write_versioned(step.folder / RECORDS_FILE, RECORDS_FORMAT, {"episodes": records})
    return Result(hash_json(records), _metrics_of(records, baselines), [RECORDS_FILE])


def _metrics_of(records: Sequence[Record], baselines: Sequence[str]) -> dict[str, float]:
    returns = [record["return"] for record in records]
    metrics = {
        "test_return": fmean(returns),
        "test_deviation": pstdev(returns),
        "test_length": fmean(record["length"] for record in records),
        **{key: fmean(record[key] for record in records) for key in baselines},
        "test_episodes": len(records),
    }
    return {key: round(value, 3) for key, value in metrics.items()}
