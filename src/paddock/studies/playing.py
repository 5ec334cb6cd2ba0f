"""What `paddock play` asks of a study's player."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from paddock.errors import InputError
from paddock.seeds import episode_seed
from paddock.store.manifest import published_steps
from paddock.store.recording import use_modules_of
from paddock.store.steps import RESULTS, Step

FILMS_FOLDER = "films"
Films = Iterator[tuple[Path, str]]
"""Each one's file, and a few words on how it went."""


@dataclass(frozen=True)
class Request:
    name: str
    """The experiment's."""
    indices: Sequence[int]
    """Places among the evaluation's routes or episodes. Empty if the user chose none."""
    driver: str
    body: str | None
    seed: int | None
    duration_s: float
    """Of simulated time in a film, at most."""

    def refuse_body(self) -> None:
        if self.body:
            raise InputError(f"{self.name} has no bodies. Leave out --body.")

    def refuse_other_drivers(self) -> None:
        if self.driver != "policy":
            raise InputError(f"{self.name} has no {self.driver} driver. Leave out --driver.")

    def open_step(self, kind: str) -> Step:
        """The published step. From now on, the user's modules are those that it ran."""
        step = published_steps(self.name, kind)[0]
        use_modules_of(step)
        return step

    def chosen(self, count: int, noun: str) -> Sequence[int]:
        """Of `count` routes or episodes. By default not the first, which a run may have filmed."""
        indices = self.indices or range(count)[1:4] or [0]
        if max(indices) >= count:
            raise InputError(f"{self.name} has no {noun} {max(indices)}. Choose 0 to {count - 1}.")
        return indices

    def path(self, stem: str) -> Path:
        suffix = "" if self.seed is None else f"_seed{self.seed}"
        return RESULTS / self.name / FILMS_FOLDER / f"{stem}{suffix}.gif"


Player = Callable[[Request], Films]


def film_episodes(request: Request, record: Callable[[Step, int, float, Path], float]) -> Films:
    """Of a Gymnasium task. `record(step, seed, duration_s, path)` gives the episode's return."""
    request.refuse_body()
    request.refuse_other_drivers()
    step = request.open_step("evaluate")
    seed = step.settings["seed"] if request.seed is None else request.seed
    for index in request.chosen(step.settings["episodes"], "episode"):
        path, own_seed = request.path(f"episode{index}"), episode_seed(seed, "evaluation", index)
        yield path, f"return {record(step, own_seed, request.duration_s, path):.1f}"
