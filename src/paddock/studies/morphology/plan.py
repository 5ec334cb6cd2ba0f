"""The steps of an evolution: births, lifetimes and a summary for each generation, then tests."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from paddock.config.keying import for_step
from paddock.config.user_modules import source_files
from paddock.store.needs import Needs
from paddock.store.plans import Kind, Plan, Planner
from paddock.store.steps import Details, Milestone, Step
from paddock.studies.morphology.kinds import (
    FOUNDERS,
    GENERATION,
    LIFETIMES,
    RANKING,
    SELECTION,
    SURVEY,
    Founding,
)
from paddock.studies.morphology.settings import MorphologySettings
from paddock.studies.morphology.worlds.catalogue import WORLDS

# For ten limbs on one slow core. A height field is what makes physics and network dearer.
_SAMPLE_S, _SAMPLE_ON_TERRAIN_S = 4e-4, 2e-3
_SMALL = Needs(memory_mb=500, disk_mb=1)


def plan(steps_folder: Path, composed: dict[str, Any]) -> Plan:
    settings = MorphologySettings.parse(composed)
    planner, evolution = _Planner(steps_folder, settings), settings.evolution
    births: list[Step] = []
    summaries: list[Step] = []
    for generation in range(evolution.generations + 1):
        is_bred = generation > 0 and evolution.search == "tournaments"
        births.append(planner.select(births, summaries) if is_bred else planner.found(births))
        summaries.append(planner.generation(births[-1]))

    retraining, transfer = settings.retraining, settings.transfer
    criteria = for_step(settings.selection, include={"maximise", "minimise"})
    count = max(retraining.best, transfer.bodies if transfer.tasks else 0)
    read = {"criteria": criteria, "count": count}

    def ranking(**after: list[Step]) -> Step:
        return planner.add(RANKING, read, _SMALL, after=after, is_intermediate=True)

    def retrained(name: str, source: Step, bodies: int, lives: Iterable[int]) -> list[Step]:
        label = f"{name}, retrained"
        return [s for life in lives for s in planner.lifetimes(source, bodies, label, life=life)]

    # Life 0 is the evolution's, and 2 the test tasks'. Odd lives choose the champion, and the
    # other even ones score it, so that no luck counts twice.
    odd, even = range(1, 2 * retraining.repeats, 2), range(4, 4 + 2 * retraining.repeats, 2)
    candidates = ranking(generations=summaries)
    after = {
        "founders": retrained("founders", births[0], retraining.bodies, [1]),
        "last generation": retrained("last generation", births[-1], retraining.bodies, [1]),
        "best": retrained("best", candidates, count, odd),
    }
    best = candidates
    if count > 1:  # The retrainings of a sole candidate choose nothing, so they can score it.
        best = ranking(ranking=[candidates], retrained=after["best"])
        after["champion"] = retrained("champion", best, 1, even)
    after["transfer"] = [
        step
        for task in dict.fromkeys(transfer.tasks)
        for step in planner.lifetimes(best, transfer.bodies, task, life=2, task=task)
    ]
    after |= {"generations": summaries, "ranking": [best]}
    needs = Needs(memory_mb=2000, minutes=retraining.best + len(transfer.tasks))
    planner.add(SURVEY, {}, needs, files=planner.modules(*transfer.tasks), after=after)
    return Plan(settings, [], planner.own)


class _Planner(Planner):
    def __init__(self, steps_folder: Path, settings: MorphologySettings) -> None:
        super().__init__(steps_folder, settings.site)
        self._settings, self._plain = settings, for_step(settings, exclude={"site"})

    def modules(self, *tasks: str) -> dict[str, list[Path]]:
        """The user's code for the world of the evolution, and for `tasks`."""
        named = {f"transfer.tasks.{index}": task for index, task in enumerate(tasks)}
        named |= {"world": self._settings.world}
        return {"modules": source_files({**named, **self._settings.algo.modules()})}

    def _births(
        self,
        kind: Kind[Details],
        generation: int,
        read: Mapping[str, Any],
        details: Details | None = None,
        **after: Any,
    ) -> Step:
        evolution = self._settings.evolution
        read = {**read, "seed": self._settings.seed, "bodies": self._plain["bodies"]}
        read["generation"] = generation
        read["count"] = evolution.children if generation else evolution.founders
        label = f"generation {generation}"
        return self.add(kind, read, _SMALL, details, after=after, label=label, is_intermediate=True)

    def found(self, births: Sequence[Step]) -> Step:
        worlds = [self._settings.world, *self._settings.transfer.tasks]
        return self._births(FOUNDERS, len(births), {}, Founding(worlds=worlds), earlier=births)

    def select(self, births: Sequence[Step], summaries: Sequence[Step]) -> Step:
        """Each summary arrives in the pool `lag` generations on, but the founders' at once."""
        generation, evolution = len(births), self._settings.evolution
        due = generation - evolution.lag
        arrivals = [summaries[max(due, 0)]] if generation == 1 or due > 0 else []
        selection = dict(self._plain["selection"])
        selection["window"] = selection["window"] or evolution.founders
        read = {"selection": selection, "mutations": list(dict.fromkeys(evolution.mutations))}
        pool = births[1:][-1:]
        return self._births(SELECTION, generation, read, pool=pool, arrivals=arrivals)

    def generation(self, births: Step) -> Step:
        generation, label = births.settings["generation"], str(births.label)
        lifetimes = self.lifetimes(births, births.settings["count"], label, life=0)
        read, milestone = {"generation": generation}, Milestone(f"generation_{generation}.json")
        after = {"lifetimes": lifetimes}
        return self.add(GENERATION, read, _SMALL, after=after, label=label, milestone=milestone)

    def lifetimes(
        self, births: Step, at_most: int, label: str, *, life: int, task: str | None = None
    ) -> list[Step]:
        """For the first of `births`. Each `life` has other seeds, and only life 0 is published."""
        settings, algo = self._settings, dict(self._plain["algo"])
        if task and settings.transfer.total_samples:
            algo["total_samples"] = settings.transfer.total_samples
        world = task or settings.world
        read = {"seed": settings.seed, "life": life, "world": world, "algo": algo}
        read["lifetime"] = self._plain["lifetime"]
        is_flat = world in WORLDS and not WORLDS[world].terrain
        size = settings.evolution.bodies_per_job
        sample_s = _SAMPLE_S if is_flat else _SAMPLE_ON_TERRAIN_S
        needs = Needs(
            memory_mb=1000 + (not is_flat) * 8 * settings.lifetime.envs,
            minutes=size * algo["total_samples"] * sample_s / 60,
            cores=settings.algo.threads,
            disk_mb=size * (0.5 if is_flat else 2),
        )
        fields: dict[str, Any] = {"label": label, "after": {"bodies": [births]}}
        fields["files"] = self.modules(*filter(None, [task]))
        if life:  # More generations give the best bodies new steps, but may leave them the same.
            fields |= {"is_intermediate": True, "may_differ_in": ("places",)}
        count = min(at_most, births.settings["count"])
        return [
            self.add(LIFETIMES, read | {"places": places}, needs, **fields)
            for places in ([first, min(first + size, count)] for first in range(0, count, size))
        ]
