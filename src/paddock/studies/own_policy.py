"""The user's planner or foreign policy, which `evaluation.model` names by its factory."""

from collections.abc import Callable
from typing import Any

from gymnasium import spaces

from paddock.config.calls import Call
from paddock.envs.generators import GlobalGenerators
from paddock.errors import InputError
from paddock.runtime import heartbeat
from paddock.seeds import derive_seed
from paddock.store.steps import Step


class OwnPolicy:
    """No episode depends on an earlier one, so a restart changes no score.

    A policy with a `reset` method is made once. Any other is made anew for each episode.
    """

    def __init__(self, step: Step, observations: spaces.Space, actions: spaces.Space) -> None:
        call = Call.model_validate(step.settings["policy"])
        self.name = call.name
        with GlobalGenerators(0):  # What it draws as it loads is the same in every process.
            self._factory = call.bind(
                "evaluation.model", observation_space=observations, action_space=actions
            )
            self._policy = self._make()
        self._actions = actions

    def _make(self) -> Any:
        if not callable(policy := self._factory()):
            raise InputError(
                f"Setting 'evaluation.model': {self.name} must return a function or another "
                f"callable, which gives the actions, but it returned {policy!r:.80}."
            )
        heartbeat.beat()
        return policy

    def begin_episode(self, seed: int) -> tuple[Callable[..., Any], GlobalGenerators]:
        """The policy, and the generators within which to call it."""
        self._actions.seed(seed := derive_seed(seed, "policy"))
        with (generators := GlobalGenerators(seed)):
            if hasattr(self._policy, "reset"):
                self._policy.reset()
            else:
                self._policy = self._make()
        return self._policy, generators
