"""Learn the prior, a diagonal Gaussian over a policy's weights, by evolution strategies."""

import hashlib
import math
import time
from typing import Any

import numpy as np
import torch

from paddock.errors import InputError
from paddock.files import atomic_write
from paddock.runtime.parallel.driver import Map
from paddock.store.steps import Result, Step
from paddock.studies.pac_bayes.policies import PRIOR_FORMAT
from paddock.studies.pac_bayes.robot import make_robot
from paddock.studies.pac_bayes.settings import PriorSettings, RobotSettings
from paddock.training.history import HISTORY_FILE, write_history
from paddock.training.loop import train
from paddock.training.trainer import Position, Report, State, Trainer

_MOMENTS = ("exp_avg", "exp_avg_sq")


class _Search(Trainer):
    unit, axis = "iterations", "iteration"

    def __init__(self, settings: PriorSettings, weights: int, map_tasks: Map) -> None:
        super().__init__()
        self._settings, self._map = settings, map_tasks
        self._parts = [torch.zeros(weights), torch.full([weights], 2 * math.log(settings.sigma))]
        rates = settings.mu_learning_rate, settings.logvar_learning_rate
        groups = zip(self._parts, rates, strict=True)
        self._adam = torch.optim.Adam([{"params": part, "lr": rate} for part, rate in groups])
        self._best = self._latest()

    def _latest(self) -> np.ndarray:
        """The mean, and the logarithm of the variance."""
        return torch.stack(self._parts).numpy()

    def kept(self) -> np.ndarray:
        return self._best if self._settings.keep == "best" else self._latest()

    def position(self) -> Position:
        done = len(self.history)
        return Position(done, done, self._settings.iterations, on_axis=done)

    def advance(self) -> Report:
        start_s = time.monotonic()
        given, prior, iteration = self._settings, self._latest(), len(self.history)
        draws = range(iteration * given.batch_size, (iteration + 1) * given.batch_size)
        chunks = (
            draws[at : at + given.chunk_size] for at in range(0, given.batch_size, given.chunk_size)
        )
        answers = self._map({"prior": prior, "draws": list(each)} for each in chunks)
        gradients, cost, failed = (sum(rest, first) for first, *rest in zip(*answers, strict=True))
        if failed == 2 * given.pairs * given.batch_size:
            raise InputError(
                f"Every rollout of iteration {iteration + 1} failed. The robot's `costs` gave "
                "only NaN, or crashed."
            )
        row = {
            "iteration": iteration + 1,
            "cost": cost / given.batch_size,
            "sigma": float(np.exp(prior[1] / 2).mean()),
            "failed": failed,
        }
        if row["cost"] < min((each["cost"] for each in self.history), default=math.inf):
            self._best = prior
        for part, gradient in zip(self._parts, gradients, strict=True):
            part.grad = torch.from_numpy(gradient / given.batch_size)
        self._adam.step()
        self.history.append(row)
        duration = {"time/iteration_s": time.monotonic() - start_s}
        return Report(row | duration, f"cost {row['cost']:.3f}")

    def state(self) -> State:
        moments = [[self._adam.state[part][key] for key in _MOMENTS] for part in self._parts]
        arrays = {"latest": self._latest(), "best": self._best, "moments": np.array(moments)}
        return {"done": len(self.history), "arrays": arrays}

    def restore(self, state: State) -> None:
        arrays = state["arrays"]
        self._best = arrays["best"]
        self.history = arrays.get("history", self.history)  # Version 1 has it there.
        for part, value, moments in zip(
            self._parts, arrays["latest"], arrays["moments"], strict=True
        ):
            part.copy_(torch.from_numpy(value))
            self._adam.state[part] = dict(zip(_MOMENTS, torch.from_numpy(moments), strict=True))
            self._adam.state[part]["step"] = torch.tensor(float(len(self.history)))


def learn_prior(step: Step, map_tasks: Map) -> Result:
    settings = PriorSettings.parse(step.settings["prior"])
    weights = make_robot(RobotSettings.parse(step.settings["robot"])).weights
    search = _Search(settings, weights, map_tasks)
    train(search, step.folder, step.site, step.settings)

    mu, logvar = kept = search.kept()
    seeds: dict[str, Any] = settings.model_dump(include={"first_seed", "environments"})
    with atomic_write(step.folder / "prior.npz") as file:
        np.savez(file, format=PRIOR_FORMAT, mu=mu, logvar=logvar, **seeds)
    write_history(step.folder, search.history)
    return Result(hashlib.sha256(kept.tobytes()).hexdigest(), files=["prior.npz", HISTORY_FILE])
