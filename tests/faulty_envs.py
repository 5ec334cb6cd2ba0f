"""Environments that fail on purpose. Workers load them as `faulty_envs:Name-v0`.

A fault strikes once, in the process that takes the file named by `FAULT_FILE`.
"""

import os
import signal
import threading
from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium.envs.classic_control import CartPoleEnv

_BALLAST = []


def _bloat():
    _BALLAST.append(np.ones(200 * 2**20, np.uint8))


FAULTS = {
    "exit": lambda: os._exit(0),
    "exception": lambda: 1 / 0,
    "abort": os.abort,
    "deadlock": lambda: threading.Event().wait(),
    "suspend": lambda: os.kill(os.getpid(), signal.SIGSTOP),
    "bloat": _bloat,
}


class Faulty(CartPoleEnv):
    def step(self, action):
        path = Path(os.environ["FAULT_FILE"])
        try:
            taken = path.rename(path.with_suffix(".taken"))
        except FileNotFoundError:
            return super().step(action)
        FAULTS[taken.read_text()]()
        return super().step(action)


class Unrepeatable(Faulty):
    """It ignores its seed, like a real simulator with threads."""

    def reset(self, *, seed=None, options=None):
        return super().reset(seed=int.from_bytes(os.urandom(4)))


class Doomed(CartPoleEnv):
    def step(self, action):
        os.abort()


class Priceless(CartPoleEnv):
    def step(self, action):
        observation, _, *rest = super().step(action)
        return observation, np.nan, *rest


gym.register("Priceless-v0", Priceless)
gym.register("Doomed-v0", Doomed, nondeterministic=True)
gym.register("Faulty-v0", Faulty)
gym.register("Unrepeatable-v0", Unrepeatable, nondeterministic=True)
gym.register("SecretlyUnrepeatable-v0", Unrepeatable)
