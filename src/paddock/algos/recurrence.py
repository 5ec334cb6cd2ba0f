"""A GRU or an LSTM, for one step of many environments or for many steps of each."""

import numpy as np
import torch
from torch import Tensor, nn

from paddock.algos.dense import mlp
from paddock.algos.settings import NetworkSettings


class Memory(nn.Module):
    """Its output comes with its input, so that the present need not pass through the gates.

    A state is one row: the GRU's hidden state, or the LSTM's followed by its cell's.
    """

    def __init__(self, inputs: int, settings: NetworkSettings) -> None:
        super().__init__()
        size, self._is_lstm = settings.recurrent_size, settings.recurrent == "lstm"
        self.embedding = mlp((inputs, size), settings)
        self.cell = (nn.LSTM if self._is_lstm else nn.GRU)(size, size)
        self.state_size = 2 * size if self._is_lstm else size
        if settings.orthogonal_weights:
            for name, weights in self.cell.named_parameters():
                (nn.init.orthogonal_ if name.startswith("weight") else nn.init.zeros_)(weights)

    def forward(self, rows: Tensor, states: Tensor) -> tuple[Tensor, Tensor]:
        """One step of each row's environment. Returns the outputs and the next states."""
        outputs, states = self._run(self.embedding(rows)[None], states)
        return torch.cat([outputs[0], rows], 1), states

    def over_sequences(self, rows: Tensor, states: Tensor, firsts: np.ndarray) -> Tensor:
        """Each row is the step after the row before, except where `firsts` is true.

        Only the states of those rows are used. The sequences are padded to the longest, so that
        they take one call of the cell, and not one for each step.
        """
        firsts = np.r_[True, firsts[1:]]
        starts, sequence = np.flatnonzero(firsts), np.cumsum(firsts) - 1
        step = np.arange(len(firsts)) - starts[sequence]
        places = torch.from_numpy(step * len(starts) + sequence).to(rows.device)
        embedded, shape = self.embedding(rows), (int(step.max()) + 1, len(starts))
        padded = embedded.new_zeros(shape[0] * shape[1], embedded.shape[1])
        outputs, _ = self._run(
            padded.index_copy(0, places, embedded).unflatten(0, shape),
            states[torch.from_numpy(starts).to(rows.device)],
        )
        return torch.cat([outputs.flatten(0, 1).index_select(0, places), rows], 1)

    def _run(self, sequences: Tensor, states: Tensor) -> tuple[Tensor, Tensor]:
        parts = [each.contiguous() for each in states[None].chunk(1 + self._is_lstm, dim=2)]
        outputs, last = self.cell(sequences, tuple(parts) if self._is_lstm else parts[0])
        return outputs, (torch.cat(last, 2) if self._is_lstm else last)[0]
