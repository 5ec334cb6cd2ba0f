"""The learner process: PPO or SAC as a trainer, and the models and metrics that it leaves."""

import contextlib
import copy
import statistics
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from paddock.algos.agent import Agent
from paddock.algos.learner import Learner
from paddock.algos.ppo import PPO
from paddock.algos.sac import SAC
from paddock.algos.settings import parse_algo
from paddock.config.settings import SiteSettings
from paddock.envs.pool import Pool
from paddock.envs.settings import PoolSettings
from paddock.seeds import derive_seed
from paddock.store.sources import given_checkpoint
from paddock.store.steps import Result, Step
from paddock.training.checkpoints import hash_weights, save_checkpoint
from paddock.training.history import HISTORY_FILE, History, recent_return, rounded, write_history
from paddock.training.loop import train
from paddock.training.ranks import Ranks
from paddock.training.trainer import Position, Report, State, Trainer

LEARNERS: dict[str, Callable[..., Learner]] = {"ppo": PPO, "sac": SAC}


class Training(Trainer):
    """One rank's learner. The first rank also keeps the history and the best model so far."""

    def __init__(self, learner: Learner) -> None:
        self._learner, self._ranks = learner, learner.ranks
        self.history: History = []
        self._best: dict[str, Any] | None = None
        self._updating_s = self._waiting_s = 0.0

    def run(self, folder: Path, site: SiteSettings, settings: Mapping[str, Any]) -> Result | None:
        """`settings` are for the logger. Only the first rank has a result."""
        train(self, folder, site, settings, self._ranks)
        journals = self._learner.pool.snapshot()
        losses = self._ranks.gather([(each.set_aside, each.episodes_lost) for each in journals])
        by_chunk = [each for of_rank in losses for each in of_rank]
        return self._write_results(folder, by_chunk) if self._ranks.is_first else None

    @property
    def samples(self) -> int:
        return self._learner.updates * self._learner.samples_per_update

    def position(self) -> Position:
        total = self._learner.total_updates * self._learner.samples_per_update
        return Position(self._learner.updates, self.samples, total, on_axis=self.samples)

    def advance(self) -> Report:
        start_s, waited_before_s = time.monotonic(), self._learner.pool.waited_s
        numbers = self._learner.update()
        self._updating_s += time.monotonic() - start_s
        self._waiting_s += self._learner.pool.waited_s - waited_before_s
        waited = statistics.fmean(self._ranks.gather(self._waiting_s / self._updating_s))

        note = f"simulators {waited:.0%}, learner {1 - waited:.0%}"
        if self._ranks.is_first:
            self.history.append({"samples": self.samples, **numbers})
        if (score := recent_return(self.history)) is not None:
            self._keep_if_best(score)
            note = f"return {score:.1f}  {note}"
        return Report(numbers | {"time/share_simulators": waited}, note)

    def _keep_if_best(self, score: float) -> None:
        if self._best is None or score > self._best["return"]:
            agent = copy.deepcopy(self._learner.agent.export())
            self._best = {"agent": agent, "return": score, "samples": self.samples}

    def state(self) -> State:
        replay = self._learner.replay
        own = {"replay": replay and replay.mark(), "history": [*self.history], "best": self._best}
        return self._learner.state() | own

    def restore(self, state: State) -> None:
        self._learner.restore(state)
        self.history, self._best = state["history"], state["best"]

    @contextlib.contextmanager
    def saving(self, state: State, folder: Path, kept: int) -> Iterator[State]:
        if replay := self._learner.replay:
            yield state | {"replay": replay.save(folder / "replay", state["replay"])}
            replay.prune(folder / "replay", kept)
        else:
            yield state
        if state["best"]:
            save_checkpoint(folder / "model_best.pth", state["best"])

    def load_files(self, state: State, folder: Path) -> None:
        if replay := self._learner.replay:
            replay.restore(folder / "replay", state["replay"])

    def _write_results(self, folder: Path, by_chunk: list[tuple[list[str], int]]) -> Result:
        """`by_chunk` has each chunk's routes that were set aside, and its lost episodes."""
        agent = self._learner.agent
        final = {"agent": agent.export(), "samples": self.samples}
        save_checkpoint(folder / "model_final.pth", final)
        save_checkpoint(folder / "model_best.pth", self._best or final)
        write_history(folder, self.history)

        metrics: dict[str, float] = {
            "training_samples": self.samples,
            "training_routes_set_aside": len({each for routes, _ in by_chunk for each in routes}),
            "training_episodes_lost": sum(lost for _, lost in by_chunk),
        }
        if (training_return := recent_return(self.history)) is not None:
            metrics["training_return"] = rounded(training_return)
        files = ["model_final.pth", "model_best.pth", HISTORY_FILE]
        return Result(hash_weights(agent.state_dict()), metrics, files)


def learn(step: Step, *addresses: str) -> Result | None:
    """`addresses` are those of this node's simulators, rank by rank."""
    settings, seed = parse_algo(step.settings["algo"]), step.settings["seed"]
    site, sockets = step.site, list(map(Path, addresses))
    source = given_checkpoint(step, "init_from")
    if source:
        # With the source's seed, training would repeat the episodes that it has learnt from.
        weights = Agent.load(source, settings.network.encoder).state_dict()
        seed = derive_seed(seed, hash_weights(weights))
    count = settings.rank_count(PoolSettings.parse(step.settings["pool"]).chunks)
    with Ranks.joined(count, site) as ranks:
        share = len(sockets) // ranks.count_here
        pool = Pool.connect(sockets[ranks.index % ranks.count_here * share :][:share])
        learner = LEARNERS[settings.name](pool, settings, seed, ranks)
        if source:
            learner.take_weights(source)
        return Training(learner).run(step.folder, site, step.settings)
