"""Running means and variances, the same on every rank."""

import torch
from torch import Tensor, nn

from paddock.training.ranks import Ranks


class RunningMoments(nn.Module):
    """A running mean and variance. As a module, it is saved with the weights that need it."""

    count: Tensor
    mean: Tensor
    variance: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("count", torch.zeros((), dtype=torch.float64))
        self.register_buffer("mean", torch.zeros(size, dtype=torch.float64))
        self.register_buffer("variance", torch.ones(size, dtype=torch.float64))

    def add(self, rows: Tensor, ranks: Ranks) -> None:
        """Merges by Chan's formula."""
        count, mean, variance = ranks.moments(rows.to(self.mean.device))
        self.count += count
        share, shift = count / self.count, mean - self.mean
        self.mean += share * shift
        self.variance.lerp_(variance + (1 - share) * shift**2, share)

    def forward(self, rows: Tensor) -> Tensor:
        return ((rows - self.mean) / (self.variance + 1e-8).sqrt()).clamp_(-10, 10).float()


class RewardScaler(nn.Module):
    """Divides rewards by the deviation of the discounted return (Engstrom et al. 2020)."""

    returns: Tensor

    def __init__(self, envs: int, discount: float) -> None:
        super().__init__()
        self._discount, self.moments = discount, RunningMoments(1)
        self.register_buffer("returns", torch.zeros(envs, dtype=torch.float64))

    def scale(self, rewards: Tensor, ended: Tensor, ranks: Ranks) -> Tensor:
        """Takes tensors by (step, environment)."""
        returns = rewards.to(torch.float64, copy=True)
        for now, goes_on in zip(returns, ~ended, strict=True):
            torch.mul(now.add_(self.returns, alpha=self._discount), goes_on, out=self.returns)
        self.moments.add(returns.reshape(-1, 1), ranks)
        return (rewards / (self.moments.variance + 1e-8).sqrt()).clamp_(-10, 10).float()
