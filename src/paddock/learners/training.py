"""The learner process: the loop around the updates, with checkpoints, logs and progress."""

import copy
import sys
import time
from pathlib import Path
from typing import Any

from torch.utils.tensorboard import SummaryWriter

from paddock.experiment.checkpoints import hash_weights, load_latest, save_checkpoint, save_latest
from paddock.experiment.errors import PaddockError
from paddock.experiment.files import write_json
from paddock.experiment.progress import ProgressMeter
from paddock.experiment.steps import Step
from paddock.learners.history import History, recent_return, write_history
from paddock.learners.ppo import PPO
from paddock.learners.settings import PPOSettings
from paddock.pool.pool import Pool

_CHECKPOINT_EVERY_S = 10.0


class Training:
    """One learner's run in `folder`. It resumes from the newest checkpoint there."""

    def __init__(self, learner: PPO, folder: Path) -> None:
        self._learner, self._folder = learner, folder
        self._history: History = []
        self._best: dict[str, Any] | None = None
        if state := load_latest(folder):
            learner.restore(state)
            self._history, self._best = state["history"], state["best"]
            print(f"Resuming after update {learner.updates}")

    @property
    def _samples(self) -> int:
        return self._learner.updates * self._learner.samples_per_update

    def run(self) -> None:
        learner = self._learner
        total = learner.total_updates * learner.samples_per_update
        meter = ProgressMeter(self._folder, self._samples, total, "samples")
        saved_s = time.monotonic()
        # Purging hides what an interrupted run logged after its last checkpoint.
        with SummaryWriter(
            str(self._folder / "tensorboard"), purge_step=self._samples + 1
        ) as board:
            while learner.updates < learner.total_updates:
                report = learner.update()
                self._history.append({"samples": self._samples, **report})
                score = self._keep_if_best()
                progress = meter.report(
                    self._samples, "" if score is None else f"return {score:.1f}"
                )
                for key, value in {**report, "learner/samples_per_s": progress.rate_per_s}.items():
                    board.add_scalar(key, value, self._samples)
                if time.monotonic() - saved_s > _CHECKPOINT_EVERY_S:
                    self._save()
                    saved_s = time.monotonic()
                    print(progress)
        self._save()
        self._write_results()

    def _keep_if_best(self) -> float | None:
        score = recent_return(self._history)
        if score is not None and (self._best is None or score > self._best["return"]):
            agent = copy.deepcopy(self._learner.agent.export())
            self._best = {"agent": agent, "return": score, "samples": self._samples}
        return score

    def _save(self) -> None:
        state = {**self._learner.state(), "history": self._history, "best": self._best}
        save_latest(self._folder, self._learner.updates, state)
        best = self._best or {"agent": state["agent"], "samples": self._samples}
        save_checkpoint(self._folder / "model_best.pth", best)

    def _write_results(self) -> None:
        agent = self._learner.agent
        final = {"agent": agent.export(), "samples": self._samples}
        save_checkpoint(self._folder / "model_final.pth", final)
        write_history(self._folder, self._history)
        summary = {"weights": hash_weights(agent.state_dict()), "samples": self._samples}
        write_json(self._folder / "summary.json", summary)


def main(step: Step, addresses: list[Path]) -> None:
    settings = PPOSettings.parse(step.settings["algo"])
    Training(PPO(Pool.connect(addresses), settings, step.settings["seed"]), step.folder).run()


if __name__ == "__main__":
    try:
        main(Step.load(Path(sys.argv[1])), [Path(address) for address in sys.argv[2:]])
    except PaddockError as error:
        sys.exit(f"Error: {error}")
