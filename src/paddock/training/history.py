"""What each update reported: the source of the learning curve and of "best so far"."""

import csv
import io
from pathlib import Path

from paddock.files import atomic_write

History = list[dict[str, float]]
HISTORY_FILE = "training.csv"
_RECENT_EPISODES = 100


def rounded(value: float) -> float:
    """For a metric: to three decimals, but never to fewer than three significant digits."""
    return round(value, 3) if abs(value) >= 0.1 or not value else float(f"{value:.3g}")


def recent_return(history: History) -> float | None:
    return recent_mean(history, "episode/return", _RECENT_EPISODES)


def recent_mean(history: History, key: str, at_least: int) -> float | None:
    """The mean of `key` over the latest updates that ended `at_least` episodes, or over all."""
    total = episodes = 0.0
    for row in reversed(history):
        if count := row.get("episode/count"):
            total, episodes = total + count * row[key], episodes + count
            if episodes >= at_least:
                break
    return total / episodes if episodes else None


def write_history(folder: Path, history: History) -> None:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(key for row in history for key in row)))
    writer.writeheader()
    writer.writerows(history)
    with atomic_write(folder / HISTORY_FILE) as file:
        file.write(text.getvalue().encode())


def read_history(folder: Path) -> History:
    with (folder / HISTORY_FILE).open(newline="") as file:
        return [
            {key: float(value) for key, value in row.items() if value}
            for row in csv.DictReader(file)
        ]
