"""The learner process: the loop around the updates, with checkpoints, logs and progress."""

import contextlib
import copy
import statistics
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from paddock.algos.agent import Agent
from paddock.algos.learner import Learner
from paddock.algos.ppo import PPO
from paddock.algos.sac import SAC
from paddock.algos.saves import Saves, State
from paddock.algos.settings import parse_algo
from paddock.config.settings import SiteSettings
from paddock.envs.pool import Pool
from paddock.runtime import heartbeat
from paddock.runtime.progress import ProgressMeter
from paddock.seeds import derive_seed
from paddock.store.sources import given_checkpoint
from paddock.store.steps import Result, Step
from paddock.training.checkpoints import hash_weights, save_checkpoint
from paddock.training.history import HISTORY_FILE, History, recent_return, write_history
from paddock.training.logger import Log, open_logger
from paddock.training.ranks import Ranks
from paddock.training.resuming import announce_resumed, warn_of_fallback

LEARNERS: dict[str, Callable[..., Learner]] = {"ppo": PPO, "sac": SAC}


class Training:
    """One rank's run in `folder`. It resumes from the newest checkpoint there."""

    def __init__(self, learner: Learner, folder: Path, site: SiteSettings) -> None:
        self._learner, self._ranks, self._folder, self._site = learner, learner.ranks, folder, site
        self._saves = Saves(learner, folder, site.checkpoints_kept)
        self.history: History = []
        self._best: dict[str, Any] | None = None
        if state := self._saves.resume(warn_of_fallback):
            self.history, self._best = state["history"], state["best"]
            announce_resumed(self.samples, "samples")
        self._unsaved: State | None = None
        """The state after the latest update. With it, SIGTERM need not wait for the next."""

    @property
    def samples(self) -> int:
        return self._learner.updates * self._learner.samples_per_update

    def run(self, settings: Mapping[str, Any] = {}) -> Result | None:
        """`settings` are for the logger. Only the first rank has a result."""
        logger = open_logger(self._folder, self.samples, self._site.wandb, settings)
        with logger if self._ranks.is_first else contextlib.nullcontext() as log:
            self.update_to_the_end(self._reporter(log))
        journals = self._learner.pool.snapshot()
        losses = self._ranks.gather([(each.set_aside, each.episodes_lost) for each in journals])
        by_chunk = [each for of_rank in losses for each in of_rank]
        return self._write_results(by_chunk) if self._ranks.is_first else None

    def update_to_the_end(self, after_update: Callable[[dict[str, float]], None]) -> None:
        """Keeps only checkpoints and the `history`."""
        learner, saved_s = self._learner, time.monotonic()
        self._ranks.gather(None)  # Another rank's start-up is not to count as a freeze.
        heartbeat.report_progress(self.samples)
        try:
            while learner.updates < learner.total_updates:
                report = learner.update()
                if self._ranks.is_first:
                    self.history.append({"samples": self.samples, **report})
                    self._keep_if_best()
                self._unsaved = self._saves.capture() | {
                    "history": [*self.history],
                    "best": self._best,
                }
                after_update(report)
                is_due = time.monotonic() - saved_s > self._site.checkpoint_every_s
                if any(self._ranks.gather(is_due)):  # All ranks save the same updates.
                    self._save()
                    saved_s = time.monotonic()
        finally:  # Also on SIGTERM, which a rank may first notice as the loss of its peers.
            self._save()

    def _reporter(self, log: Log | None) -> Callable[[dict[str, float]], None]:
        learner = self._learner
        total = learner.total_updates * learner.samples_per_update
        meter = ProgressMeter(self._folder, self.samples, total, "samples")
        start_s, waited_before_s = time.monotonic(), learner.pool.waited_s

        def show(report: dict[str, float]) -> None:
            own_share = (learner.pool.waited_s - waited_before_s) / (time.monotonic() - start_s)
            waited = statistics.fmean(self._ranks.gather(own_share))
            if log:
                score = recent_return(self.history)
                note = "" if score is None else f"return {score:.1f}  "
                note += f"simulators {waited:.0%}, learner {1 - waited:.0%}"
                rate_per_s = meter.report(self.samples, note).rate_per_s
                speed = {"time/samples_per_s": rate_per_s, "time/share_simulators": waited}
                log(report | speed, self.samples)

        return show

    def _keep_if_best(self) -> None:
        score = recent_return(self.history)
        if score is not None and (self._best is None or score > self._best["return"]):
            agent = copy.deepcopy(self._learner.agent.export())
            self._best = {"agent": agent, "return": score, "samples": self.samples}

    def _save(self) -> None:
        if (state := self._unsaved) is None:
            return
        self._saves.write(state)
        if state["best"]:
            save_checkpoint(self._folder / "model_best.pth", state["best"])
        self._unsaved = None
        print(f"Rank {self._ranks.index} saved update {state['updates']}.")

    def _write_results(self, by_chunk: list[tuple[list[str], int]]) -> Result:
        """Takes each chunk's routes that were set aside, and its count of lost episodes."""
        agent = self._learner.agent
        final = {"agent": agent.export(), "samples": self.samples}
        save_checkpoint(self._folder / "model_final.pth", final)
        save_checkpoint(self._folder / "model_best.pth", self._best or final)
        write_history(self._folder, self.history)

        metrics: dict[str, float] = {
            "training_samples": self.samples,
            "training_routes_set_aside": len({each for routes, _ in by_chunk for each in routes}),
            "training_episodes_lost": sum(lost for _, lost in by_chunk),
        }
        if (training_return := recent_return(self.history)) is not None:
            metrics["training_return"] = round(training_return, 3)
        files = ["model_final.pth", "model_best.pth", HISTORY_FILE]
        return Result(hash_weights(agent.state_dict()), metrics, files)


def learn(step: Step, *addresses: str) -> Result | None:
    """`addresses` are those of this node's simulators, rank by rank."""
    settings, seed = parse_algo(step.settings["algo"]), step.settings["seed"]
    site, sockets = step.site, list(map(Path, addresses))
    source = given_checkpoint(step, "init_from")
    if source:
        # Other episodes than those that the source has already learnt from, with the same seed.
        weights = Agent.load(source, settings.network.encoder).state_dict()
        seed = derive_seed(seed, hash_weights(weights))
    count = settings.rank_count(len(step.context["chunks"]))
    with Ranks.joined(count, site) as ranks:
        share = len(sockets) // ranks.count_here
        pool = Pool.connect(sockets[ranks.index % ranks.count_here * share :][:share])
        learner = LEARNERS[settings.name](pool, settings, seed, ranks)
        if source:
            learner.take_weights(source)
        return Training(learner, step.folder, site).run(step.settings)
