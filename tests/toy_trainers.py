"""A trainer that only counts, for tests of the loop and the checkpointer."""

import numpy as np
import torch

from paddock.config.settings import SiteSettings
from paddock.runtime.endings import Stopped
from paddock.training.checkpointer import Checkpointer
from paddock.training.ranks import Ranks
from paddock.training.trainer import Position, Report, Trainer


class Counter(Trainer):
    unit = "beans"

    def __init__(self, count=0, stop_in=None, weights=999):
        super().__init__()
        self.count, self.advances = np.array([count]), 0
        self._stop_in, self._weights = stop_in, weights

    def position(self):
        count = self.count.item()
        return Position(count, 10 * count, 50, on_axis=100 * count)

    def advance(self):
        self.count += 1
        self.advances += 1
        if self.count == self._stop_in:
            raise Stopped(143)
        self.history.append({"count": self.count.item()})
        return Report({"count": self.count.item()}, "counting")

    def state(self):
        return {"arrays": self.count.copy(), "weights": torch.ones(self._weights)}

    def restore(self, state):
        self.count = state["arrays"]


def save_iteration(folder, iteration, weights=999):
    site = SiteSettings(checkpoints_kept=2)
    checkpointer = Checkpointer(Counter(iteration, weights=weights), folder, site, Ranks())
    checkpointer.capture()
    checkpointer.save()


def resumed_from(folder):
    counter = Counter()
    assert Checkpointer(counter, folder, SiteSettings(), Ranks()).resume()
    return counter.count.item()
