"""PPO's state-value network, and SAC's twin Q-networks."""

from collections.abc import Sequence

import torch
from gymnasium import spaces
from torch import Tensor, nn

from paddock.algos.dense import trunk
from paddock.algos.settings import NetworkSettings


def value_network(widths: Sequence[int], outputs: int, settings: NetworkSettings) -> nn.Sequential:
    layers, size = trunk(widths, settings)
    return layers.append(nn.Linear(size, outputs))


class TwinCritics(nn.Module):
    """Two Q-networks. Each gives the value of one Box action, or of every Discrete action."""

    def __init__(self, features: int, actions: spaces.Space, settings: NetworkSettings) -> None:
        super().__init__()
        size, is_box = spaces.flatdim(actions), isinstance(actions, spaces.Box)
        inputs, outputs = (features + size, 1) if is_box else (features, size)
        self.twins = nn.ModuleList(value_network([inputs], outputs, settings) for _ in range(2))

    def forward(self, features: Tensor, raw_actions: Tensor | None = None) -> Tensor:
        """Q-values by (twin, row, action)."""
        inputs = features if raw_actions is None else torch.cat([features, raw_actions], 1)
        return torch.stack([twin(inputs) for twin in self.twins])
