"""Evaluation on a Gymnasium task. All studies play the same episodes, so their scores compare."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from statistics import fmean, pstdev

from paddock.envs.checks import CUT
from paddock.errors import PaddockError
from paddock.files import hash_json, write_versioned
from paddock.runtime import heartbeat
from paddock.runtime.records import Record, RecordStore
from paddock.seeds import episode_seed
from paddock.store.steps import Result, Step
from paddock.training.history import rounded

RECORDS_FILE, RECORDS_FORMAT = "records.json", 2
POLICY, PRIVATE = "policy", "private"

PlayEpisodes = Callable[[Sequence[int]], Sequence[Record]]
"""Plays one episode for each seed. Each record has a `return`, a `length` and the last `info`.

What it has under `PRIVATE` is not published.
"""
Player = Callable[[list[Record]], AbstractContextManager[PlayEpisodes]]
"""Gets ready to play on after these episodes, which an earlier process has played."""


def evaluate_episodes(step: Step, players: Mapping[str, Player], batch_size: int) -> Result:
    """Play the episodes that have no record yet, and summarise all of them.

    Beside the `POLICY`, `players` may have baselines. Of each, the mean return becomes a metric.
    """
    count, name = step.settings["episodes"], step.settings["env"]["id"]
    seeds = [episode_seed(step.settings["seed"], "evaluation", index) for index in range(count)]
    store = RecordStore(step.folder, "episodes", count, players)
    heartbeat.report_progress(store.done)
    for who, player in players.items():
        if not (missing := store.missing(who)):
            continue
        with player(store.read(who, missing[0])) as play:
            for first in range(0, len(missing), batch_size):
                indices = missing[first : first + batch_size]
                for index, record in zip(indices, play([seeds[e] for e in indices]), strict=True):
                    if not math.isfinite(record["return"]):
                        raise PaddockError(
                            f"{name} gave test episode {index} a return of {record['return']}. "
                            f"Its seed is {seeds[index]}. Check its rewards and observations."
                        )
                    store.add(index, {"index": index, "seed": seeds[index], **record}, who)

    records = store.read(POLICY)
    _check_that_it_repeats(players[POLICY], records[0], name)
    baselines = [who for who in players if who != POLICY]
    for who in baselines:
        for record, theirs in zip(records, store.read(who), strict=True):
            record[f"{who}_return"] = theirs["return"]
    records = [{key: each[key] for key in each if key != PRIVATE} for each in records]
    write_versioned(step.folder / RECORDS_FILE, RECORDS_FORMAT, {"episodes": records})
    return Result(hash_json(records), _metrics_of(records, baselines), [RECORDS_FILE])


def went_alike(again: Record, first: Record) -> bool:
    return all(again[key] == first[key] for key in again)


def _check_that_it_repeats(player: Player, first: Record, name: str) -> None:
    with player([]) as play:
        [again] = play([first["seed"]])
    # An `info` may hold a time.
    if not went_alike(again | {"info": first["info"]}, first):
        heartbeat.announce_not_repeatable(
            f"A new {name} played the episode with seed {first['seed']} differently. It may draw "
            "from an unseeded generator, read the clock, or share state between its instances."
        )


def _metrics_of(records: Sequence[Record], baselines: Sequence[str]) -> dict[str, float]:
    returns = [record["return"] for record in records]
    metrics = {
        **means_of([record["info"] for record in records]),
        "test_return": fmean(returns),
        "test_deviation": pstdev(returns),
        "test_length": fmean(record["length"] for record in records),
        **{f"{who}_return": fmean(e[f"{who}_return"] for e in records) for who in baselines},
        "test_episodes": len(records),
        "test_episodes_cut": int(sum(record["info"].get(CUT, 0) for record in records)),
    }
    return {key: rounded(value) for key, value in metrics.items()}


def means_of(infos: Sequence[Mapping[str, float]], prefix: str = "test_") -> dict[str, float]:
    """A flag that an episode leaves out is false there. Of any other number, the count is given."""
    means: dict[str, float] = {}
    for key in sorted({key for info in infos for key in info} - {CUT}):
        values = [info[key] for info in infos if key in info]
        is_flag = set(values) <= {0, 1}
        means[f"{prefix}{key}"] = sum(values) / len(infos) if is_flag else fmean(values)
        if not is_flag and len(values) < len(infos):
            means[f"{prefix}{key}_episodes"] = len(values)
    return means
