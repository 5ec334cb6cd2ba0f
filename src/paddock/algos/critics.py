"""What a state is worth, for PPO, and what an action is worth in it, for SAC."""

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
    """Each gives the value of the Box action that it is shown, or of every Discrete action."""

    def __init__(self, features: int, actions: spaces.Space, settings: NetworkSettings) -> None:
        super().__init__()
        size, is_box = spaces.flatdim(actions), isinstance(actions, spaces.Box)
        inputs, outputs = (features + size, 1) if is_box else (features, size)
        self.twins = nn.ModuleList(value_network([inputs], outputs, settings) for _ in range(2))

    def forward(self, features: Tensor, draws: Tensor | None = None) -> Tensor:
        """By (twin, row, action)."""
        inputs = features if draws is None else torch.cat([features, draws], 1)
        return torch.stack([twin(inputs) for twin in self.twins])
