"""The learner process: the loop around the updates, with checkpoints, logs and progress."""

import copy
import time
from pathlib import Path
from typing import Any

import torch
from torch.utils.tensorboard import SummaryWriter

from paddock.experiment.checkpoints import hash_weights, load_latest, save_checkpoint, save_latest
from paddock.experiment.endings import Stopped
from paddock.experiment.progress import ProgressMeter
from paddock.experiment.seeds import derive_seed
from paddock.experiment.settings import SiteSettings
from paddock.experiment.sources import given_checkpoint
from paddock.experiment.steps import Result, Step
from paddock.learners.agent import Agent
from paddock.learners.history import HISTORY_FILE, History, recent_return, write_history
from paddock.learners.ppo import PPO
from paddock.learners.settings import PPOSettings
from paddock.pool.messages import decode, encode
from paddock.pool.pool import Pool
from paddock.supervisor import pulse


class Training:
    """One learner's run in `folder`. It resumes from the newest checkpoint there."""

    def __init__(self, learner: PPO, folder: Path, site: SiteSettings) -> None:
        self._learner, self._folder, self._site = learner, folder, site
        self._history: History = []
        self._best: dict[str, Any] | None = None
        if state := load_latest(folder, lambda text: pulse.announce("fell_back", warning=text)):
            learner.restore({**state, "arrays": decode(state["arrays"].numpy().tobytes())})
            self._history, self._best = state["history"], state["best"]
            pulse.announce("resumed", samples=self._samples)
        self._unsaved: dict[str, Any] | None = None
        """The state after the latest update. With it, SIGTERM need not wait for the next."""

    @property
    def _samples(self) -> int:
        return self._learner.updates * self._learner.samples_per_update

    def run(self) -> Result:
        try:
            self._update_to_the_end()
            self._save()
        except Stopped:
            self._save()
            raise
        return self._write_results()

    def _update_to_the_end(self) -> None:
        learner = self._learner
        total = learner.total_updates * learner.samples_per_update
        meter = ProgressMeter(self._folder, self._samples, total, "samples")
        saved_s = time.monotonic()
        # Purging hides what an interrupted run logged after its last checkpoint.
        with SummaryWriter(self._folder / "tensorboard", purge_step=self._samples + 1) as board:
            pulse.report_progress(self._samples)
            while learner.updates < learner.total_updates:
                report = learner.update()
                self._history.append({"samples": self._samples, **report})
                score = self._keep_if_best()
                self._unsaved = {**learner.state(), "history": [*self._history], "best": self._best}
                note = "" if score is None else f"return {score:.1f}"
                progress = meter.report(self._samples, note)
                for key, value in {**report, "learner/samples_per_s": progress.rate_per_s}.items():
                    board.add_scalar(key, value, self._samples)
                if time.monotonic() - saved_s > self._site.checkpoint_every_s:
                    self._save()
                    saved_s = time.monotonic()
                    print(progress)

    def _keep_if_best(self) -> float | None:
        score = recent_return(self._history)
        if score is not None and (self._best is None or score > self._best["return"]):
            agent = copy.deepcopy(self._learner.agent.export())
            self._best = {"agent": agent, "return": score, "samples": self._samples}
        return score

    def _save(self) -> None:
        if (state := self._unsaved) is None:
            return
        arrays = torch.frombuffer(bytearray(encode(state["arrays"])), dtype=torch.uint8)
        kept = self._site.checkpoints_kept
        save_latest(self._folder, state["updates"], {**state, "arrays": arrays}, kept)
        if state["best"]:
            save_checkpoint(self._folder / "model_best.pth", state["best"])
        self._unsaved = None

    def _write_results(self) -> Result:
        agent = self._learner.agent
        final = {"agent": agent.export(), "samples": self._samples}
        save_checkpoint(self._folder / "model_final.pth", final)
        save_checkpoint(self._folder / "model_best.pth", self._best or final)
        write_history(self._folder, self._history)

        journals = self._learner.pool.snapshot()
        metrics: dict[str, float] = {
            "training_samples": self._samples,
            "training_routes_set_aside": len({r for each in journals for r in each.set_aside}),
            "training_episodes_lost": sum(each.episodes_lost for each in journals),
        }
        if (training_return := recent_return(self._history)) is not None:
            metrics["training_return"] = round(training_return, 3)
        files = ["model_final.pth", "model_best.pth", HISTORY_FILE]
        return Result(hash_weights(agent.state_dict()), metrics, files)


def learn(step: Step, *addresses: str) -> Result:
    settings, seed = PPOSettings.parse(step.settings["algo"]), step.settings["seed"]
    source = given_checkpoint(step, "init_from")
    if source:
        # Other episodes than those that the source has already learnt from, with the same seed.
        seed = derive_seed(seed, hash_weights(Agent.load(source).state_dict()))
    learner = PPO(Pool.connect([Path(address) for address in addresses]), settings, seed)
    if source:
        learner.agent.take_weights(source)
    return Training(learner, step.folder, SiteSettings.parse(step.context["site"])).run()
