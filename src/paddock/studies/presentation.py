"""What a study says of its results. The terminal, the pages, CSV and LaTeX are all made from it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from paddock.files import read_json
from paddock.store.steps import Step


class Results(NamedTuple):
    """A published experiment."""

    folder: Path
    settings: dict[str, Any]
    metrics: dict[str, Any]
    steps: list[Path]

    def step(self, kind: str) -> Step:
        """The first of that kind."""
        return Step.load(next(each for each in self.steps if each.name.startswith(f"{kind}-")))


class Interval(NamedTuple):
    value: float
    low: float
    high: float


Cell = str | float | Interval | None


@dataclass(frozen=True)
class Table:
    name: str
    """The stem of its files."""
    caption: str
    columns: Mapping[str, str]
    """Each title with the format of its numbers, such as ".1f". Text has none."""
    rows: Sequence[Sequence[Cell]]
    bold: Collection[tuple[int, int]] = ()
    """Cells, each by its row and column."""
    for_scripts: "Table | None" = None
    """The same numbers in another layout, for the CSV file."""


@dataclass(frozen=True)
class Published:
    """What others report for the like of an experiment."""

    source: str
    url: str
    differences: str
    """How the set-ups differ, and so what may be concluded."""
    rows: Sequence[tuple[str, str, str]] = ()
    """Each is a subject, their figure and ours."""


class Failures(NamedTuple):
    failed: int
    of: int
    unit: str
    """Such as "routes"."""

    def __str__(self) -> str:
        return f"{self.failed:,} of {self.of:,} {self.unit}"


@dataclass(frozen=True)
class Presentation:
    headline: str
    """The result, in a sentence or two."""
    tables: Sequence[Table] = ()
    pictures: Mapping[str, str] = field(default_factory=dict)
    """A caption for each PNG or GIF. One that the experiment has not made is left out."""
    published: Published | None = None
    failures: Failures | None = None
    """Among the episodes that the score is of."""
    hints: Mapping[str, str] = field(default_factory=dict)
    """What to look at next, each with its command or place."""


WORST_SHOWN = 5
LEARNING_METRICS = (
    *("training_samples", "training_return", "training_routes_set_aside", "training_episodes_lost"),
    *("ancestor_samples", "cumulative_samples", "best_validation", "best_samples"),
    *("stopped_early", "diverged"),
)
EPISODE_METRICS = ("test_deviation", "test_length", "test_episodes", "test_episodes_cut", "test_*")
TASK_KEYS = ("evaluation", "env.id", "env.arguments", "env.max_episode_steps", "env.hide")


def episodes_of(results: Results) -> list[dict[str, Any]]:
    """Of a test on a Gymnasium task."""
    return read_json(results.folder / "records.json")["episodes"]


def returns_of(results: Results) -> list[float]:
    return [each["return"] for each in episodes_of(results)]


def worst_episodes(results: Results) -> Table:
    worst = sorted(episodes_of(results), key=lambda each: each["return"])[:WORST_SHOWN]
    return Table(
        "worst_episodes",
        f"The worst episodes. For a video: paddock play {results.folder.name} --episode N",
        {"Episode": "d", "Return": ",.5g", "Length": ",.0f"},
        [[each["index"], each["return"], each["length"]] for each in worst],
    )


def list_metrics(results: Results) -> Presentation:
    rows = list(results.metrics.items())
    table = Table("metrics", "All metrics.", {"Metric": "", "Value": ",.6g"}, rows)
    return Presentation("It has finished.", [table] if rows else [])


def ancestry(metrics: Mapping[str, Any]) -> str:
    """A sentence to follow a headline, if the training started from another's model."""
    if "ancestor_samples" not in metrics:
        return ""
    own, before = metrics["training_samples"], metrics["ancestor_samples"]
    return f" It has learnt from {own + before:,} samples, {before:,} of them before init_from."


def films_and_curves(results: Results) -> dict[str, str]:
    return {
        "More videos": f"paddock play {results.folder.name}",
        "All curves": f"tensorboard --logdir {results.folder}",
    }
