"""Keep an environment's randomness and state apart from all others in its process."""

import copy
from collections.abc import Callable, Iterator
from typing import Any

import gymnasium as gym
import numpy as np

from paddock.envs.carried_state import CarriedState
from paddock.envs.generators import GlobalGenerators


def layers_of(env: gym.Env) -> Iterator[gym.Env]:
    """From the outermost wrapper inwards."""
    yield env
    while isinstance(env, gym.Wrapper):
        yield (env := env.env)


class Isolated(gym.Wrapper):
    """An episode depends only on its seed, its actions and the `state_dict` before it."""

    def __init__(self, make: Callable[[], gym.Env], seed: int) -> None:
        """`seed` is for what the environment draws as it is made."""
        self._generators = GlobalGenerators(seed)
        with self._generators:
            super().__init__(make())
        # Spaces are often a class's attributes, whose `sample` all instances would share.
        own = self.unwrapped
        members = (item for each in (own, *type(own).__mro__) for item in vars(each).items())
        others = (name for name, value in members if isinstance(value, gym.Space))
        names = dict.fromkeys(["observation_space", "action_space", *others])
        self._spaces = {e: copy.deepcopy(getattr(own, e)) for e in names if hasattr(own, e)}
        vars(own).update(self._spaces)
        self._carried: CarriedState | None = None
        self._first_seed: int | None = None

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        assert seed is not None
        self._generators.seed(seed)
        self.unwrapped.np_random = np.random.default_rng(seed)  # Many forget super().reset.
        for offset, space in enumerate(self._spaces.values(), 1):
            if type(space).__module__.startswith("gymnasium."):
                space.seed(seed + offset * 2**32)
        with self._generators:
            results = self.env.reset(seed=seed)
        if self._carried is None:
            # The outermost layer is paddock's own, and starts afresh at every reset.
            self._carried, self._first_seed = CarriedState(list(layers_of(self.env))[1:]), seed
        return results

    def step(self, action: Any) -> Any:
        with self._generators:
            return self.env.step(action)

    def state_dict(self) -> dict[str, Any] | None:
        """Between two episodes. None before the first."""
        if self._carried is None:
            return None
        return {"first_seed": self._first_seed, **self._carried.save()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """On a new environment. Its first reset is repeated, as many set themselves up there."""
        self.reset(seed=state["first_seed"])
        assert self._carried is not None
        self._carried.load(state)
