"""What paddock adds to every optimiser step of a learner, wherever that keeps the optimiser."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch.optim import Optimizer
from torch.optim.optimizer import (
    register_optimizer_step_post_hook,
    register_optimizer_step_pre_hook,
)

from paddock.algos.learner import Learner, parameters_of
from paddock.errors import InputError
from paddock.runtime import heartbeat


class OptimiserSteps:
    """Gradients are averaged over the ranks, and the schedule scales the learning rates."""

    def __init__(self, learner: Learner, known: Iterable[Optimizer]) -> None:
        self._learner, self._share, self._rates = learner, 1.0, list[Any]()
        self._actor = list(learner.agent.actor.parameters())
        self._first_actor = [each.detach().clone() for each in self._actor]
        optimised = {weights for each in known for weights in parameters_of(each)}
        self._trains_actor = learner.settings.family != "own" or bool({*self._actor} & optimised)
        self._first_rate: Any = None
        self._depth = 0

    @contextlib.contextmanager
    def during_update(self) -> Iterator[None]:
        learner = self._learner
        self._share = learner.settings.share_of_learning_rate(learner.progress)
        self._first_rate = None
        with (
            register_optimizer_step_pre_hook(self._before_step),
            register_optimizer_step_post_hook(self._after_step),
        ):
            yield
        learner.require_agreement("ends its update")
        if self._first_rate is not None:
            learner.log("learner/learning_rate", self._first_rate)
            self._require_actor_to_learn()

    def _before_step(self, optimiser: Optimizer, *_: Any) -> None:
        self._depth += 1
        if self._depth > 1:  # One optimiser wraps or subclasses another.
            return
        self._learner.average_gradients(optimiser)
        # The learner's own rates come back afterwards, so that it can adapt them too.
        self._rates = [group["lr"] for group in optimiser.param_groups]
        for group in optimiser.param_groups:
            group["lr"] = group["lr"] * self._share
        if self._first_rate is None:
            self._first_rate = optimiser.param_groups[0]["lr"]
        if not self._trains_actor:
            self._trains_actor = bool({*self._actor} & {*parameters_of(optimiser)})
        heartbeat.beat()

    def _after_step(self, optimiser: Optimizer, *_: Any) -> None:
        self._depth -= 1
        if self._depth:
            return
        for group, rate in zip(optimiser.param_groups, self._rates, strict=True):
            group["lr"] = rate
        self._learner.averaged.clear()

    def _require_actor_to_learn(self) -> None:
        """It need not be in an optimiser, as it may be a moving average of another network."""
        if self._trains_actor:
            return
        self._trains_actor = not all(map(torch.equal, self._actor, self._first_actor))
        if not self._trains_actor:
            raise InputError(
                f"{self._learner.settings.name} trains other networks, but not self.agent.actor, "
                "which is the policy that is scored and saved. Train that one. For layers of your "
                "own, return them from `make_actor`."
            )
