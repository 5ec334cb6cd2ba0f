"""The driver's search: ask, try, tell; validate champions, keep models, and stop at the target."""

import math
import time
from pathlib import Path

import numpy as np

from paddock.config.settings import SiteSettings
from paddock.errors import PaddockError
from paddock.files import hash_json
from paddock.runtime.parallel.driver import Map
from paddock.seeds import EpisodePurpose, episode_seed
from paddock.store.steps import Result, Step
from paddock.studies.neuroevolution.policies.design import Genes
from paddock.studies.neuroevolution.policies.model import Model
from paddock.studies.neuroevolution.settings import SearchSettings
from paddock.studies.neuroevolution.strategies.interface import make_strategy
from paddock.studies.neuroevolution.trials import design_of, try_one, try_population
from paddock.training.history import HISTORY_FILE, rounded, write_history
from paddock.training.lengthening import take_over_shorter_run
from paddock.training.loop import train
from paddock.training.trainer import Position, Report, State, Trainer


class Evolution(Trainer):
    """A search that keeps its checkpoints and models in `folder`."""

    unit, axis = "generations", "generation"

    def __init__(
        self, settings: SearchSettings, map_tasks: Map, folder: Path, site: SiteSettings
    ) -> None:
        super().__init__()
        self._settings, self._map, self._folder, self._site = settings, map_tasks, folder, site
        self._design = design_of(settings)
        self._strategy = make_strategy(settings.strategy, self._design, settings.seed)
        self._champions: dict[str, Genes] = {}
        """The latest champion as `final`, and the one with the highest validation as `best`."""

    def run(self) -> Result:
        train(self, self._folder, self._site, self._settings.plain())
        # This stays out of the checkpoint: a longer run that resumes it would not validate here.
        if "return/validation" not in self.history[-1]:
            self.history[-1] |= self._validate(self._champions["final"], len(self.history) - 1)
        return self._write_results()

    def position(self) -> Position:
        done = len(self.history)
        return Position(done, done, self._settings.evolution.generations, on_axis=done)

    def is_finished(self) -> bool:
        return super().is_finished() or self._has_reached_target()

    def advance(self) -> Report:
        start_s = time.monotonic()
        self.history.append(row := self._run_generation(len(self.history)))
        note = f"return: best {row['return/best']:.1f}, mean {row['return/mean']:.1f}"
        return Report(row | {"time/generation_s": time.monotonic() - start_s}, note)

    def state(self) -> State:
        strategy, champions = self._strategy.state(), {**self._champions}
        arrays = {"strategy": strategy, "champions": champions}
        return {"done": len(self.history), "arrays": arrays}

    def restore(self, state: State) -> None:
        arrays = state["arrays"]
        self._champions = arrays["champions"]
        self.history = arrays.get("history", self.history)  # Version 1 has it there.
        self._strategy.restore(arrays["strategy"])

    def _run_generation(self, generation: int) -> dict[str, float]:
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

    def _seeds(self, purpose: EpisodePurpose, generation: int, count: int) -> list[int]:
        return [episode_seed(self._settings.seed, purpose, generation, at) for at in range(count)]

    def _scores_of(self, returns: np.ndarray) -> tuple[np.ndarray, int]:
        """Each member's mean return, and how many are not finite. Those tie with the worst."""
        scores = returns.mean(axis=1)
        if not (is_sound := np.isfinite(scores)).any():
            raise PaddockError(
                f"{self._settings.env.id} gave every member a return such as {scores[0]}. "
                "Check its rewards and observations."
            )
        return np.where(is_sound, scores, scores[is_sound].min()), int((~is_sound).sum())

    def _validate(self, champion: Genes, generation: int) -> dict[str, float]:
        """Score the champion on new episodes, since its winning score is partly luck."""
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

    def _has_reached_target(self) -> bool:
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
            metrics["validation_return"] = rounded(self._best_validation())
        if given.target_return is not None:
            metrics["target_reached"] = int(self._has_reached_target())
        periodic = map(_model_of, range(given.save_every, done + 1, given.save_every))
        return Result(
            hash_json([digests, self.history]), metrics, [*models, HISTORY_FILE, *periodic]
        )


def _model_of(generation: int) -> str:
    return f"models/generation_{generation:06d}.npz"


def evolve(step: Step, map_tasks: Map) -> Result:
    take_over_shorter_run(step, "evolution.generations", folders=["models"])
    return Evolution(SearchSettings.parse(step.settings), map_tasks, step.folder, step.site).run()
