"""Fully connected layers that use the CPU's widest instructions."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from paddock.algos.settings import NetworkSettings

# On x86 torch multiplies matrices with MKL, which on AMD's CPUs leaves AVX-512 unused. NumPy's
# OpenBLAS uses it.
_WORTH_THE_CALL = 2**21  # Multiplications.


def _suits_numpy(rows: Tensor, least_numbers: int) -> bool:
    """An exported graph must have torch's own operators, for any number of rows."""
    is_plain = rows.is_cpu and rows.dtype == torch.float32 and not torch.compiler.is_compiling()
    return is_plain and rows.numel() > least_numbers and not torch.is_autocast_enabled("cpu")


def _times(left: Tensor, right: Tensor) -> Tensor:
    return torch.from_numpy(left.numpy(force=True) @ right.numpy(force=True))


class _NumpyLinear(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, rows: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        context.save_for_backward(rows, weight)
        return _times(rows, weight.T).add_(bias)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        rows, weight = context.saved_tensors
        for_rows, for_weight, for_bias = context.needs_input_grad
        # A gradient that is differentiated in turn, as for a penalty on it, must stay in torch.
        times = torch.matmul if torch.is_grad_enabled() else _times
        return (
            times(gradient, weight) if for_rows else None,
            times(gradient.T, rows) if for_weight else None,
            gradient.sum(0) if for_bias else None,
        )


class Dense(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        is_large = _suits_numpy(input, _WORTH_THE_CALL // self.out_features) and input.dim() == 2
        if not is_large or torch.get_num_threads() > 1:  # NumPy has only one thread.
            return super().forward(input)
        return _NumpyLinear.apply(input, self.weight, self.bias)


class _NumpyTanh(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, rows: Tensor) -> Tensor:
        context.save_for_backward(result := torch.from_numpy(np.tanh(rows.numpy(force=True))))
        return result

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        return torch.ops.aten.tanh_backward(gradient, *context.saved_tensors)


class Tanh(nn.Module):
    """torch's is MKL's, which on AMD's CPUs takes nine times as long as NumPy's."""

    def forward(self, rows: Tensor) -> Tensor:
        return _NumpyTanh.apply(rows) if _suits_numpy(rows, 2**13) else rows.tanh()


def activation(settings: NetworkSettings) -> nn.Module:
    return Tanh() if settings.activation == "tanh" else nn.ReLU(inplace=True)


def mlp(sizes: Sequence[int], settings: NetworkSettings) -> nn.Sequential:
    """From `sizes[0]` to `sizes[-1]` values, with an activation after every layer."""
    layers: list[nn.Module] = []
    for before, after in itertools.pairwise(sizes):
        linear = Dense(before, after)
        if settings.orthogonal_weights:
            nn.init.orthogonal_(linear.weight, math.sqrt(2))
            nn.init.zeros_(linear.bias)
        layers += [linear, *[nn.LayerNorm(after)] * settings.layer_norm, activation(settings)]
    return nn.Sequential(*layers)


class Towers(nn.Module):
    """`hidden_sizes` for each stretch of a row, side by side."""

    def __init__(self, widths: Sequence[int], settings: NetworkSettings) -> None:
        super().__init__()
        self._widths = list(widths)
        self.towers = nn.ModuleList(mlp((w, *settings.hidden_sizes), settings) for w in widths)

    def forward(self, rows: Tensor) -> Tensor:
        parts = zip(self.towers, rows.split(self._widths, dim=1), strict=True)
        return torch.cat([tower(part) for tower, part in parts], dim=1)


def trunk(widths: Sequence[int], settings: NetworkSettings) -> tuple[nn.Sequential, int]:
    """The hidden layers for rows whose entries have these widths, and the size of their output."""
    if len(widths) > 1 and settings.merge_sizes and settings.hidden_sizes:
        sizes = len(widths) * settings.hidden_sizes[-1], *settings.merge_sizes
        return nn.Sequential(Towers(widths, settings), *mlp(sizes, settings)), sizes[-1]
    sizes = sum(widths), *settings.hidden_sizes
    return mlp(sizes, settings), sizes[-1]
