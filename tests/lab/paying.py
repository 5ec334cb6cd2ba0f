import gymnasium as gym
import numpy as np
import terms


class Paying(gym.Env):
    """An episode is one step. Its return is the sum of the terms, less a trifle for the action."""

    observation_space = action_space = gym.spaces.Box(-1, 1, (1,))

    def __init__(self, path):
        self._pay = terms.total(path)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.np_random.uniform(-1, 1, 1).astype(np.float32), {}

    def step(self, action):
        return np.zeros(1, np.float32), self._pay - abs(float(action[0])) / 10, True, False, {}
