"""Robots of a user's own, some of which misbehave."""

import os
from pathlib import Path

import numpy as np


class Archer:
    """Its cost grows with the distance from its three weights to a target near (1, -2, 3)."""

    weights = 3

    def __init__(self, flaw=None, device=None):
        self._flaw, self._calls = flaw, 0
        if device:
            with Path("devices.txt").open("a") as file:
                print(device, os.getenv("CUDA_VISIBLE_DEVICES"), file=file)

    def costs(self, seed, policies):
        target = np.random.default_rng(seed).normal((1, -2, 3), 0.1)
        costs = np.minimum(np.square(policies - target).sum(axis=1) / 40, 1)
        self._calls += 1
        if self._flaw == "remembers":
            return costs / self._calls
        if (seed == 3 and self._flaw == "crashes") or self._flaw == "always crashes":
            os._exit(1)
        if seed == 3 and self._flaw == "crashes once" and not Path("crashed").exists():
            Path("crashed").touch()
            raise MemoryError
        if seed == 3 and self._flaw in ("nan", "1.5"):
            costs[1] = float(self._flaw)
        return costs
