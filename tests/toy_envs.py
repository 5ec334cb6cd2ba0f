"""Environments simple enough to work out by hand. Workers load them as `toy_envs:Name-v0`."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces


class Counter(gym.Env):
    """Observes its step count, pays 1 a step, and ends after three."""

    observation_space = spaces.Box(0, 3, (1,))
    action_space = spaces.Discrete(2)

    def __init__(self, time_limit):
        self._time_limit = time_limit

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._steps = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self._steps += 1
        over = self._steps == 3
        ending = (False, over) if self._time_limit else (over, False)
        return np.float32([self._steps]), 1.0, *ending, {}


class Aim(gym.Env):
    """Pays for an action near the observed target."""

    observation_space = spaces.Box(-1, 1, (1,))
    action_space = spaces.Box(-2, 4, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._target = self.np_random.uniform(-1, 1, 1).astype(np.float32)
        return self._target, {}

    def step(self, action):
        return self._target.copy(), -float(abs(action - self._target)[0]), True, False, {}


class Messy(gym.Env):
    """An image, a label and doubles, with infos that cannot be sent. It ends after five steps."""

    observation_space = spaces.Dict(
        camera=spaces.Box(0, 255, (36, 36, 3), np.uint8),
        goal=spaces.Discrete(3),
        joints=spaces.Box(-1, 1, (2,), np.float64),
    )
    action_space = spaces.Box(-1, 1, (2, 2))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._steps = 0
        return self._observe(), {"handle": object()}

    def _observe(self):
        camera = self.np_random.integers(256, size=(36, 36, 3), dtype=np.uint8)
        return {"camera": camera, "goal": self._steps % 3, "joints": self.np_random.random(2)}

    def step(self, action):
        self._steps += 1
        info = {"handle": object(), "reward_alive": 1, "won": np.True_, "length": 99}
        return self._observe(), action[0, 1], self._steps == 5, False, info


class Thrifty(gym.Env):
    observation_space, action_space = Counter.observation_space, Counter.action_space
    _array = np.zeros(1, np.float32)

    def reset(self, *, seed=None, options=None):
        self._array[:] = 0
        return self._array, {}

    def step(self, action):
        self._array += 1
        return self._array, 0.0, False, True, {}


def pendulum(normalised=False):
    env = gym.make("Pendulum-v1")
    return gym.wrappers.NormalizeReward(env) if normalised else env


def wrapped_pendulum():
    return gym.wrappers.ClipAction(pendulum())


gym.register("TimeLimit-v0", Counter, kwargs={"time_limit": True})
gym.register("TrueEnd-v0", Counter, kwargs={"time_limit": False})
gym.register("Aim-v0", Aim)


def speed_of(scene, weight=0.01):
    """A driving reward."""
    return weight * scene.ego.speed_mps


class Recall(gym.Env):
    """Shows a cue, then nothing for up to three steps, and then pays for naming the cue."""

    observation_space, action_space = spaces.Box(-1, 1, (2,)), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._cue, self._left = int(self.np_random.integers(2)), int(self.np_random.integers(1, 5))
        return np.float32([2 * self._cue - 1, 0]), {}

    def step(self, action):
        self._left -= 1
        reward = float(self._left < 0 and action == self._cue)
        return np.float32([0, self._left == 0]), reward, self._left < 0, False, {}


class Menu(gym.Env):
    """Higher options pay more, but the observation does not show which of them are allowed."""

    observation_space = spaces.Box(0, 1, (1,))

    def __init__(self, sizes=(4,), broken=None):
        self._sizes, self._broken = sizes, broken
        self.action_space = spaces.MultiDiscrete(sizes) if sizes[1:] else spaces.Discrete(sizes[0])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._steps = 0
        return np.ones(1, np.float32), {} if self._broken == "late" else self._offer()

    def _offer(self):
        self._masks = tuple(np.int8(self.np_random.permutation(n) < 2) for n in self._sizes)
        given = self._masks if self._sizes[1:] else self._masks[0]
        return {"action_mask": {"empty": [0] * 4, "short": [1]}.get(self._broken, given)}

    def step(self, action):
        if not self._broken:
            assert all(mask[e] for mask, e in zip(self._masks, np.ravel(action), strict=True))
        self._steps += 1
        reward = float(np.sum(action))
        return np.ones(1, np.float32), reward, False, self._steps == 4, self._offer()
