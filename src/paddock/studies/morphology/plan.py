"""The steps of an evolution: births, lifetimes and a summary for each generation, then tests."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from paddock.config.user_modules import source_files
from paddock.store.needs import Needs
from paddock.store.steps import Step
from paddock.studies.morphology.settings import MorphologySettings
from paddock.studies.morphology.worlds.catalogue import WORLDS
from paddock.studies.study import Plan, Planner

# For ten limbs on one slow core. A height field is what makes physics and network dearer.
_SAMPLE_S, _SAMPLE_ON_TERRAIN_S = 4e-4, 2e-3
_SMALL = Needs(memory_mb=500, disk_mb=1)
_HIDDEN = {"is_intermediate": True}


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
    criteria = settings.selection.model_dump(mode="json", include={"maximise", "minimise"})
    read = {"criteria": criteria, "count": max(retraining.best, transfer.bodies)}
    best = planner.add("ranking", read, _SMALL, _HIDDEN, after={"generations": summaries})
    groups = {
        "founders": (births[0], retraining.bodies),
        "last generation": (births[-1], retraining.bodies),
        "best": (best, retraining.best),
    }
    after = {
        name: planner.lifetimes(source, count, f"{name}, retrained", life=1)
        for name, (source, count) in groups.items()
    }
    after["transfer"] = [
        step
        for task in dict.fromkeys(transfer.tasks)
        for step in planner.lifetimes(best, transfer.bodies, task, life=2, task=task)
    ]
    after |= {"generations": summaries, "ranking": [best]}
    needs = Needs(memory_mb=2000, minutes=retraining.best + len(transfer.tasks))
    planner.add("survey", {}, needs, {}, files=planner.modules(*transfer.tasks), after=after)
    return Plan(settings, [], planner.own)


class _Planner(Planner):
    def __init__(self, steps_folder: Path, settings: MorphologySettings) -> None:
        super().__init__(steps_folder, settings.site)
        self._settings, self._plain = settings, settings.plain()

    def modules(self, *tasks: str) -> dict[str, list[Path]]:
        """The user's code for the world of the evolution, and for `tasks`."""
        named = {f"transfer.tasks.{index}": task for index, task in enumerate(tasks)}
        named |= {"world": self._settings.world}
        return {
            "modules": source_files(
                named | {"algo.network.encoder": self._settings.algo.network.encoder}
            )
        }

    def _births(self, kind: str, generation: int, read: Mapping[str, Any], **after: Any) -> Step:
        evolution = self._settings.evolution
        read = {**read, "seed": self._settings.seed, "bodies": self._plain["bodies"]}
        read["generation"] = generation
        read["count"] = evolution.children if generation else evolution.founders
        context = {**_HIDDEN, "label": f"generation {generation}"}
        context["worlds"] = [self._settings.world, *self._settings.transfer.tasks]
        return self.add(kind, read, _SMALL, context, after=after)

    def found(self, births: Sequence[Step]) -> Step:
        return self._births("founders", len(births), {}, earlier=births)

    def select(self, births: Sequence[Step], summaries: Sequence[Step]) -> Step:
        """Each summary arrives in the pool `lag` generations on, but the founders' at once."""
        generation, evolution = len(births), self._settings.evolution
        due = generation - evolution.lag
        arrivals = [summaries[max(due, 0)]] if generation == 1 or due > 0 else []
        selection = dict(self._plain["selection"])
        selection["window"] = selection["window"] or evolution.founders
        read = {"selection": selection, "mutations": list(dict.fromkeys(evolution.mutations))}
        pool = births[1:][-1:]
        return self._births("selection", generation, read, pool=pool, arrivals=arrivals)

    def generation(self, births: Step) -> Step:
        generation, label = births.settings["generation"], births.context["label"]
        lifetimes = self.lifetimes(births, births.settings["count"], label, life=0)
        context = {"milestone": f"generation_{generation}.json", "label": label}
        read = {"generation": generation}
        return self.add("generation", read, _SMALL, context, after={"lifetimes": lifetimes})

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
        context = {"label": label, **(_HIDDEN if life else {})}
        inputs = {"files": self.modules(*filter(None, [task])), "after": {"bodies": [births]}}
        count = min(at_most, births.settings["count"])
        return [
            self.add("lifetimes", read | {"places": places}, needs, context, **inputs)
            for places in ([first, min(first + size, count)] for first in range(0, count, size))
        ]
