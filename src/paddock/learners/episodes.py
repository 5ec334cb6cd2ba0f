"""Running totals of the episodes that a learner sees."""

from collections import defaultdict
from typing import Any

import numpy as np


class EpisodeTally:
    """Sums rewards per episode, and averages whatever numbers episodes report as they end."""

    def __init__(self, envs: int) -> None:
        self.returns = np.zeros(envs)
        self.lengths = np.zeros(envs, np.int64)
        self._ended: defaultdict[str, list[float]] = defaultdict(list)

    def add(self, rewards: np.ndarray, ended: np.ndarray, infos: dict[str, Any]) -> None:
        self.returns += rewards
        self.lengths += 1
        if not ended.any():
            return
        self._ended["return"] += self.returns[ended].tolist()
        self._ended["length"] += self.lengths[ended].tolist()
        self.returns[ended], self.lengths[ended] = 0, 0
        final = infos.get("final_info", {})
        for key, values in final.items():
            if f"_{key}" in final and isinstance(values, np.ndarray) and values.dtype != object:
                self._ended[key] += values[final[f"_{key}"]].ravel().tolist()

    def take_means(self) -> dict[str, float]:
        """Means over the episodes that ended since the last call; empty if none did."""
        means = {f"episode/{key}": float(np.mean(values)) for key, values in self._ended.items()}
        if means:
            means["episode/count"] = len(self._ended["return"])
        self._ended.clear()
        return means
