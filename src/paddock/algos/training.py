"""The learner process: a learner as a trainer, and the models and metrics that it leaves."""

import contextlib
import copy
import math
import statistics
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from paddock.algos import kinds
from paddock.algos.choice import parse_algo
from paddock.algos.earlier_checkpoints import upgraded, with_counts
from paddock.algos.job import VALIDATOR, chunks_of
from paddock.algos.runner import Runner
from paddock.algos.validation import Validator
from paddock.algos.warm_start import WarmStart
from paddock.config.settings import SiteSettings
from paddock.envs.pool import Pool
from paddock.envs.settings import EnvSettings, PoolSettings
from paddock.errors import Diverged
from paddock.runtime import heartbeat
from paddock.seeds import derive_seed
from paddock.store.sources import given_checkpoint
from paddock.store.steps import Result, Step
from paddock.training.checkpoints import hash_weights, save_checkpoint
from paddock.training.history import (
    ANCESTORS_FILE,
    CUMULATIVE,
    HISTORY_FILE,
    VALIDATION_FILE,
    History,
    recent_return,
    rounded,
    thinned_returns,
    write_history,
)
from paddock.training.lengthening import take_over_shorter_run
from paddock.training.loop import train
from paddock.training.ranks import Ranks
from paddock.training.trainer import Position, Report, State, Trainer

_VALIDATION = "validation/"


class Training(Trainer):
    """One rank's learner. The first rank also keeps the history and the best model so far."""

    def __init__(
        self, runner: Runner, start: WarmStart | None = None, validator: Validator | None = None
    ) -> None:
        super().__init__()
        self._runner, self._ranks, self._validator = runner, runner.ranks, validator
        self._ancestor_samples, self._ancestors = (start.samples, start.curve) if start else (0, [])
        self._best: dict[str, Any] | None = None
        self._updating_s = self._waiting_s = 0.0
        self._ending: str | None = None
        """`stopped_early` or `diverged`, if it ends before its total."""
        self._may_stop = validator is not None and validator.stop_below is not None
        self._first_agent = copy.deepcopy(runner.agent.export()) if self._may_stop else {}

    def run(self, folder: Path, site: SiteSettings, settings: Mapping[str, Any]) -> Result | None:
        """`settings` are for the logger. Only the first rank has a result."""
        train(self, folder, site, settings, self._ranks)
        journals = self._runner.envs.pool.snapshot()
        losses = self._ranks.gather([(each.set_aside, each.episodes_lost) for each in journals])
        by_chunk = [each for of_rank in losses for each in of_rank]
        return self._write_results(folder, by_chunk) if self._ranks.is_first else None

    @property
    def samples(self) -> int:
        return self._runner.envs.samples

    def position(self) -> Position:
        done, total = self.samples, self._runner.total_samples
        return Position(self._runner.updates, min(done, total), total, on_axis=done)

    def is_finished(self) -> bool:
        return self._ending is not None or super().is_finished()

    def advance(self) -> Report:
        try:
            report = self._update()
        except Diverged as error:
            if not self._may_stop or self._ranks.count > 1:  # The others may not have noticed.
                raise
            heartbeat.announce("diverged", warning=f"{error} It ends with its best model.")
            self._runner.agent.restore(self._best["agent"] if self._best else self._first_agent)
            self._runner.updates += 1
            self._ending = "diverged"
            self.history.append({"samples": self.samples})
            return Report({}, "diverged")
        self._ending = self._ranks.gather(self._ending)[0]
        return report

    def _update(self) -> Report:
        pool, before = self._runner.envs.pool, self.samples
        start_s, waited_before_s = time.monotonic(), pool.waited_s
        numbers = self._runner.update()
        self._updating_s += time.monotonic() - start_s
        self._waiting_s += pool.waited_s - waited_before_s
        waited = statistics.fmean(self._ranks.gather(self._waiting_s / self._updating_s))

        note = f"simulators {waited:.0%}, learner {1 - waited:.0%}"
        if self._ranks.is_first:
            cumulative = {CUMULATIVE: self._ancestor_samples + self.samples}
            position = {"samples": self.samples, **(cumulative if self._ancestor_samples else {})}
            self.history.append(position | numbers | position)
        if (score := recent_return(self.history)) is not None:
            note = f"return {score:.1f}  {note}"
        if self._validator:
            every = self._validator.every_samples
            if before // every < self.samples // every:
                numbers |= self._validate()
                if self._best and self._validator.is_hopeless(
                    self._best["validation"], self.samples
                ):
                    self._ending = "stopped_early"
        elif score is not None:
            self._keep_if_best("return", score)
        return Report(numbers | {"time/share_simulators": waited}, note)

    def closing_numbers(self) -> Mapping[str, float]:
        """The final model is always validated."""
        is_due = self._validator and not self._validations(self.history[-1:])
        return self._validate() if is_due else {}

    def _validate(self) -> dict[str, float]:
        assert self._validator
        scores = self._validator(self._runner.agent)
        self._keep_if_best("validation", next(iter(scores.values())))
        self.history[-1] |= (numbers := {_VALIDATION + key: scores[key] for key in scores})
        return numbers

    def _keep_if_best(self, criterion: str, score: float) -> None:
        best = self._best[criterion] if self._best else -math.inf
        # Validation scores often reach their ceiling, and the later model has then learnt more.
        if score > best or (score == best and criterion == "validation"):
            self._best = {**copy.deepcopy(self._model()), criterion: score}

    def _model(self) -> dict[str, Any]:
        runner = self._runner
        return {
            "agent": runner.agent.export(),
            "networks": runner.other_weights(),
            "samples": self.samples,
            "ancestor_samples": self._ancestor_samples,
        }

    def state(self) -> State:
        return self._runner.state() | {
            "best": self._best,
            "ending": self._ending,
            "ancestor_samples": self._ancestor_samples,
        }

    def restore(self, state: State) -> None:
        self._runner.restore(upgraded(state, self._runner))
        self._best, self._ending = state["best"], state.get("ending")

    def can_save(self, state: State) -> bool:
        return all(each.can_save(state[each.name]) for each in self._runner.replays)

    @contextlib.contextmanager
    def saving(self, state: State, folder: Path, kept: int) -> Iterator[State]:
        replays = self._runner.replays
        yield state | {each.name: each.save(folder, state[each.name]) for each in replays}
        for each in replays:
            each.prune(folder, kept)
        if state["best"]:
            save_checkpoint(folder / "model_best.pth", state["best"])

    def load_files(self, state: State, folder: Path) -> None:
        self._runner.load_replays(with_counts(state, self._runner), folder)

    @staticmethod
    def _validations(history: History) -> History:
        return [
            {key: row[key] for key in ("samples", CUMULATIVE) if key in row} | scores
            for row in history
            if (
                scores := {
                    k.removeprefix(_VALIDATION): row[k] for k in row if k.startswith(_VALIDATION)
                }
            )
        ]

    def _write_results(self, folder: Path, by_chunk: list[tuple[list[str], int]]) -> Result:
        """`by_chunk` has each chunk's routes that were set aside, and its lost episodes."""
        final = self._model()
        for name, model in {
            "model_final.pth": final,
            "model_best.pth": self._best or final,
        }.items():
            own = thinned_returns(
                [row for row in self.history if row["samples"] <= model["samples"]]
            )
            save_checkpoint(folder / name, model | {"curve": [*self._ancestors, *own]})
        plain = [{k: row[k] for k in row if not k.startswith(_VALIDATION)} for row in self.history]
        tables = {
            HISTORY_FILE: plain,
            VALIDATION_FILE: self._validations(self.history),
            ANCESTORS_FILE: self._ancestors,
        }
        for name in (written := [name for name in tables if tables[name]]):
            write_history(folder, tables[name], name)

        metrics: dict[str, float] = {
            "training_samples": self.samples,
            "training_routes_set_aside": len({each for routes, _ in by_chunk for each in routes}),
            "training_episodes_lost": sum(lost for _, lost in by_chunk),
        }
        if (training_return := recent_return(self.history)) is not None:
            metrics["training_return"] = rounded(training_return)
        if self._ending == "diverged" or (self._ending and not super().is_finished()):
            metrics[self._ending] = 1
        if self._ancestor_samples:
            metrics["ancestor_samples"] = self._ancestor_samples
            metrics[CUMULATIVE] = self._ancestor_samples + self.samples
        if self._validator and self._best:
            metrics["best_validation"] = rounded(self._best["validation"])
            metrics["best_samples"] = self._best["samples"]
        files = ["model_final.pth", "model_best.pth", *written]
        return Result(hash_weights(self._runner.agent.state_dict()), metrics, files)


def learn(step: Step, *addresses: str) -> Result | None:
    """`addresses` are those of this node's simulators, rank by rank. With none, it runs them."""
    settings, seed = parse_algo(step.settings["algo"]), step.settings["seed"]
    site, sockets = step.site, list(map(Path, addresses))
    source = given_checkpoint(step, "init_from")
    if start := WarmStart(source, settings) if source else None:
        # With the source's seed, training would repeat the episodes that it has learnt from.
        seed = derive_seed(seed, start.digest)
    hidden = EnvSettings.parse(step.settings["env"]).hidden if "env" in step.settings else ()
    count = settings.rank_count(PoolSettings.parse(step.settings["pool"]).chunks)
    with Ranks.joined(count, site) as ranks:
        share = len(sockets) // ranks.count_here
        own = sockets[ranks.index % ranks.count_here * share :][:share]
        pool = Pool.connect(own) if own else Pool.in_process(chunks_of(step))
        validator = None
        if "validation" in step.settings and ranks.is_first:
            validator = Validator(step, own[0].with_stem(VALIDATOR) if own else None)
        runner = Runner(pool, settings, seed, ranks, start, hidden)
        runner.agent.trained_on = step.details_as(kinds.Training).trained_on
        if ranks.is_first:
            take_over_shorter_run(step, "algo.total_samples")
        ranks.gather(None)  # The others' checkpoints may have been among those.
        return Training(runner, start, validator).run(step.folder, site, step.settings)
