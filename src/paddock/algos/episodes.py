"""Running totals of the episodes that a learner sees."""

from collections import defaultdict
from typing import Any

import numpy as np

from paddock.envs.action_masks import ACTION_MASK
from paddock.training.ranks import Ranks


class EpisodeTally:
    """Sums rewards per episode, and averages what episodes report as they end."""

    def __init__(self, envs: int) -> None:
        self.returns = np.zeros(envs)
        self.lengths = np.zeros(envs, np.int64)
        self._ended: defaultdict[str, list[Any]] = defaultdict(list)

    def add(
        self, rows: slice, rewards: np.ndarray, ended: np.ndarray, infos: dict[str, Any]
    ) -> None:
        returns, lengths = self.returns[rows], self.lengths[rows]
        returns += rewards
        lengths += 1
        if not ended.any():
            return
        self._ended["return"] += returns[ended].tolist()
        self._ended["length"] += lengths[ended].tolist()
        returns[ended], lengths[ended] = 0, 0
        final = infos.get("final_info", {})
        for key, values in final.items():
            if key == ACTION_MASK or f"_{key}" not in final or not isinstance(values, np.ndarray):
                continue
            values = values[final[f"_{key}"]]
            for field in values.dtype.names or ():
                self._ended[f"{key}/{field}"] += values[field].tolist()
            if values.dtype.kind in "biufU":
                self._ended[key] += values.ravel().tolist()

    def take_means(self, ranks: Ranks) -> dict[str, float]:
        """Means over the episodes that ended since the last call. For labels, each one's share."""
        ended: defaultdict[str, list[Any]] = defaultdict(list)
        for of_rank in ranks.gather(self._ended):
            for key, values in of_rank.items():
                ended[key] += values
        means = {"episode/count": float(len(ended["return"]))} if ended else {}
        for key, values in ended.items():
            if values and isinstance(values[0], str):
                labels, counts = np.unique(values, return_counts=True)
                for label, count in zip(labels, counts, strict=True):
                    means[f"{key}/{label}"] = int(count) / len(values)
            elif values:
                means[key if "/" in key else f"episode/{key}"] = float(np.mean(values))
        self._ended.clear()
        return means
