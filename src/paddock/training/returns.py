"""What the evaluations on a Gymnasium task share, so that their scores can be compared."""

import math
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean, pstdev

from paddock.errors import PaddockError
from paddock.files import write_versioned
from paddock.runtime.records import Record
from paddock.seeds import derive_seed

RECORDS_FILE, RECORDS_FORMAT = "records.json", 1


def episode_seed(seed: int, index: int) -> int:
    """It has a purpose of its own, so no training has met that start."""
    return derive_seed(seed, "evaluation", index)


def require_finite_return(env_id: str, index: int, total: float) -> None:
    if not math.isfinite(total):
        raise PaddockError(
            f"{env_id} gave test episode {index} a return of {total}. Check its rewards."
        )


def write_records(folder: Path, records: Sequence[Record]) -> None:
    write_versioned(folder / RECORDS_FILE, RECORDS_FORMAT, {"episodes": records})


def metrics_of(records: Sequence[Record], baselines: Sequence[str] = ()) -> dict[str, float]:
    """`baselines` are further keys of the records, whose means are wanted."""
    returns = [record["return"] for record in records]
    metrics = {
        "test_return": fmean(returns),
        "test_deviation": pstdev(returns),
        "test_length": fmean(record["length"] for record in records),
        **{key: fmean(record[key] for record in records) for key in baselines},
        "test_episodes": len(records),
    }
    return {key: round(value, 3) for key, value in metrics.items()}
