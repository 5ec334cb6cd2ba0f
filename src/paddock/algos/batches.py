"""What PPO's loss is given, and how a batch is cut into minibatches."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from paddock.algos.heads import ExactHead


@dataclass
class Prediction:
    """A network's view of some samples, with a row for each."""

    head: ExactHead
    parameters: Tensor
    """Of the distribution of raw actions."""
    log_probs: Tensor
    """Of the actions that were taken."""
    values: Tensor

    @property
    def entropy(self) -> Tensor:
        return self.head.entropy(self.parameters)

    @property
    def distribution(self) -> torch.distributions.Distribution:
        return self.head.distribution(self.parameters)


@dataclass
class Batch(Prediction):
    """Samples, with the view of the network that collected them."""

    observations: Tensor
    actions: Tensor
    advantages: Tensor
    returns: Tensor
    states: Tensor
    """A recurrent network's hidden states, before each sample."""
    firsts: np.ndarray
    """Where a sequence of steps begins. In the whole batch, that is where an episode does."""

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: np.ndarray, stride: int) -> "Batch":
        """An environment's steps are `stride` rows apart."""
        device, on_host = self.values.device, torch.from_numpy(rows)
        index = on_host.to(device, non_blocking=True)
        tensors = {
            name: each.index_select(0, index if each.device == device else on_host).to(device)
            for name, each in vars(self).items()
            if isinstance(each, Tensor)
        }
        firsts = self.firsts[rows] | (np.diff(rows, prepend=rows[0]) != stride)
        return Batch(self.head, **tensors, firsts=firsts)


def minibatch_rows(
    collected: int, shape: tuple[int, int], count: int, keeps_sequences: bool
) -> list[np.ndarray]:
    """One epoch's, of a batch whose full `shape` is (steps, environments).

    A rank that was pre-empted has `collected` fewer, and repeats those to fill the batch.
    """
    steps, envs = shape
    if keeps_sequences:
        by_env = np.random.permutation(envs)[:, None] + envs * np.arange(steps)  # noqa: NPY002
        order = by_env.ravel()
    else:
        order = np.random.permutation(steps * envs)  # noqa: NPY002
    return np.array_split(order % collected, count)
