"""The lead's search: ask, try, tell; validate champions, keep models, and stop at the target."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from paddock.config.settings import SiteSettings
from paddock.errors import PaddockError
from paddock.files import hash_json
from paddock.runtime.parallel.driver import Map
from paddock.seeds import derive_seed
from paddock.store.steps import Result, Step
from paddock.studies.neuroevolution.lengthening import take_over_shorter_run
from paddock.studies.neuroevolution.policies.design import Genes
from paddock.studies.neuroevolution.policies.model import Model
from paddock.studies.neuroevolution.settings import SearchSettings
from paddock.studies.neuroevolution.strategies.interface import make_strategy
from paddock.studies.neuroevolution.trials import design_of, try_one, try_population
from paddock.training.checkpoints import latest_paths
from paddock.training.history import HISTORY_FILE, History, write_history
from paddock.training.searching import run_search


class Evolution:
    """In `folder`, from the newest checkpoint there."""

    def __init__(
        self, settings: SearchSettings, map_tasks: Map, folder: Path, site: SiteSettings
    ) -> None:
        self._settings, self._map, self._folder, self._site = settings, map_tasks, folder, site
        self._design = design_of(settings)
        self._strategy = make_strategy(settings.strategy, self._design, settings.seed)
        self.history: History = []
        self._champions: dict[str, Genes] = {}
        """The `final` so far, and the `best` by validation."""

    def run(self) -> Result:
        total, settings = self._settings.evolution.generations, self._settings.plain()
        run_search(self, total, "generation", self._folder, self._site, settings)
        # After the last checkpoint, since a longer run that takes it over would not validate here.
        if "return/validation" not in self.history[-1]:
            self.history[-1] |= self._validate(self._champions["final"], len(self.history) - 1)
        return self._write_results()

    def advance(self) -> str:
        self.history.append(row := self._live(generation=len(self.history)))
        return f"return: best {row['return/best']:.1f}, mean {row['return/mean']:.1f}"

    def state(self) -> dict[str, Any]:
        strategy, champions = self._strategy.state(), {**self._champions}
        return {"strategy": strategy, "history": [*self.history], "champions": champions}

    def restore(self, state: dict[str, Any]) -> None:
        self.history, self._champions = state["history"], state["champions"]
        self._strategy.restore(state["strategy"])

    def _live(self, generation: int) -> dict[str, float]:
        given, population = self._settings.evolution, self._strategy.ask(generation)
        seeds = np.tile(self._seeds("training", generation, given.episodes), (len(population), 1))
        returns, lengths = try_population(self._map, population, seeds, given.chunk_size)
        scores, failed = self._scores_of(returns)
        champion = self._strategy.champion(scores)
        row = {
            "generation": generation + 1,
            "steps": int(lengths.sum()) + (self.history[-1]["steps"] if self.history else 0),
            "return/best": float(scores.max()),
            "return/mean": float(scores.mean()),
            "return/worst": float(scores.min()),
            "failed": failed,
            **self._strategy.numbers(),
        }
        self._champions["final"] = population[champion]
        is_promising = given.target_return is not None and scores[champion] >= given.target_return
        if is_kept := row["generation"] % given.save_every == 0:
            Model(self._design, population[champion]).save(self._folder / _model_of(generation + 1))
        if is_kept or is_promising:
            row |= self._validate(population[champion], generation)
        self._strategy.tell(generation, scores)
        return row

    def _seeds(self, purpose: str, generation: int, count: int) -> list[int]:
        return [derive_seed(self._settings.seed, purpose, generation, at) for at in range(count)]

    def _scores_of(self, returns: np.ndarray) -> tuple[np.ndarray, int]:
        """A member with a return that is no number ties with the worst. Also gives how many."""
        scores = returns.mean(axis=1)
        if not (is_sound := np.isfinite(scores)).any():
            raise PaddockError(
                f"{self._settings.env.id} gave every member a return such as {scores[0]}. "
                "Check its rewards."
            )
        return np.where(is_sound, scores, scores[is_sound].min()), int((~is_sound).sum())

    def _validate(self, champion: Genes, generation: int) -> dict[str, float]:
        """On new episodes, since the score that made it the champion is partly luck."""
        given = self._settings.evolution
        seeds = self._seeds("validation", generation, given.validation_episodes)
        score = float(try_one(self._map, champion, seeds, given.chunk_size).returns.mean())
        if not math.isfinite(score):
            return {}
        if score > self._best_validation():
            self._champions["best"] = champion
        return {"return/validation": score}

    def _best_validation(self) -> float:
        scores = (row.get("return/validation", -math.inf) for row in self.history)
        return max(scores, default=-math.inf)

    def has_reached_target(self) -> bool:
        target = self._settings.evolution.target_return
        last = self.history[-1] if self.history else {}
        return target is not None and last.get("return/validation", -math.inf) >= target

    def _write_results(self) -> Result:
        done, given = len(self.history), self._settings.evolution
        final = self._champions["final"]
        models = {f"model_{key}.npz": self._champions.get(key, final) for key in ("best", "final")}
        digests = []
        for name, genes in models.items():
            (model := Model(self._design, genes)).save(self._folder / name)
            digests.append(model.digest())
        write_history(self._folder, self.history)

        metrics = {
            "generations": done,
            "training_samples": self.history[-1]["steps"],
            "members_failed": sum(row["failed"] for row in self.history),
        }
        if "best" in self._champions:
            metrics["validation_return"] = round(self._best_validation(), 3)
        if given.target_return is not None:
            metrics["target_reached"] = int(self.has_reached_target())
        periodic = map(_model_of, range(given.save_every, done + 1, given.save_every))
        return Result(
            hash_json([digests, self.history]), metrics, [*models, HISTORY_FILE, *periodic]
        )


def _model_of(generation: int) -> str:
    return f"models/generation_{generation:06d}.npz"


def evolve(step: Step, map_tasks: Map) -> Result:
    if not latest_paths(step.folder):
        take_over_shorter_run(step)
    return Evolution(SearchSettings.parse(step.settings), map_tasks, step.folder, step.site).run()
