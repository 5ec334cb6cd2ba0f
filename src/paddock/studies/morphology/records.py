"""What is stored of each body, in DERL's folders."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple, Self

from paddock.files import hash_json, read_versioned, write_versioned
from paddock.store.steps import Result, Step
from paddock.studies.morphology.bodies.genome import Genome

FORMAT = 1
_BIRTHS_FILE = "bodies.json"
_SUFFIXES = {"xml": "xml", "images": "png", "models": "pt", "videos": "gif"}
AT_BIRTH = "xml", "unimal_init", "images"
OF_A_LIFE = *AT_BIRTH, "models", "rewards", "metadata"
OF_A_FAILURE = *AT_BIRTH, "error_metadata"
"""In the order of writing. So the last says that the lifetime is over."""

Outcome = dict[str, Any]
"""A body's `metadata`, or its `error_metadata`, which has an `error` and no measures."""


def store(path: Path, content: dict[str, Any]) -> None:
    write_versioned(path, FORMAT, content)


def load(path: Path) -> dict[str, Any]:
    return read_versioned(path, FORMAT)


def file_of(kind: str, body_id: str) -> str:
    return f"{kind}/{body_id}.{_SUFFIXES.get(kind, 'json')}"


def id_of(generation: int, index: int) -> str:
    return f"{generation:03d}-{index:03d}"


class Birth(NamedTuple):
    id: str
    generation: int
    lineage: str
    """The ids from its founder to itself, joined by slashes."""
    parent: str | None
    mutation: str | None
    genome: Genome

    def plain(self) -> dict[str, Any]:
        return self._asdict() | {"genome": self.genome.plain()}

    def without_genome(self) -> dict[str, Any]:
        return {key: value for key, value in self._asdict().items() if key != "genome"}

    @classmethod
    def of(cls, plain: dict[str, Any]) -> Self:
        return cls(**plain)._replace(genome=Genome.of(plain["genome"]))

    @classmethod
    def read(cls, folder: Path, body_id: str) -> Self:
        return cls.of(load(folder / file_of("unimal_init", body_id)))


def write_births(step: Step, births: Iterable[Birth], *other_files: str) -> Result:
    bodies = [each.plain() for each in births]
    store(step.folder / _BIRTHS_FILE, {"bodies": bodies})
    return Result(hash_json(bodies), files=[_BIRTHS_FILE, *other_files])


def read_births(folder: Path) -> list[Birth]:
    return list(map(Birth.of, load(folder / _BIRTHS_FILE)["bodies"]))


def outcomes_in(lifetimes: Iterable[Step]) -> list[Outcome]:
    """Each also has the name of the `step` that holds its files."""
    return [
        load(step.folder / name) | {"step": step.folder.name}
        for step in lifetimes
        for name in step.result().files
        if name.startswith(("metadata/", "error_metadata/"))
    ]


def read_generation(summary: Step) -> list[Outcome]:
    return outcomes_in(summary.earlier("lifetimes"))


def survivors(outcomes: Iterable[Outcome]) -> list[Outcome]:
    return [each for each in outcomes if "error" not in each]


def mean_fitness(outcomes: Iterable[Outcome]) -> float:
    """A body that failed counts as 0, which is what standing still earns."""
    values = [each.get("fitness", 0.0) for each in outcomes]
    return round(sum(values) / len(values), 3)
