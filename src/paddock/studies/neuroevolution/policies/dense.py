"""MLPs and GRUs of one shape, each with its own weights, as stacked matrix products.

The layers are those of simple-es: linear and tanh for each hidden size, then perhaps torch's GRU
cell and another tanh, then linear. Each has its weight, input by output, and then its bias.
"""

import itertools
from collections.abc import Sequence

import numpy as np

from paddock.studies.neuroevolution.policies.design import Design, Genes

_Layer = tuple[np.ndarray, np.ndarray]


def layer_shapes(design: Design) -> list[tuple[int, int]]:
    sizes = [design.inputs, *(design.hidden_sizes or ())]
    gates = [(sizes[-1], 3 * sizes[-1])] * 2 * design.recurrent
    return [*itertools.pairwise(sizes), *gates, (sizes[-1], design.outputs)]


def count_weights(design: Design) -> int:
    return sum((inputs + 1) * outputs for inputs, outputs in layer_shapes(design))


class DenseNetworks:
    def __init__(self, design: Design, population: Sequence[Genes], rows_each: int) -> None:
        self._design, members = design, len(population)
        flat, end = np.array([genes["weights"] for genes in population], np.float32), 0
        self._layers: list[_Layer] = []
        for inputs, outputs in layer_shapes(design):
            block = flat[:, end : (end := end + (inputs + 1) * outputs)]
            block = block.reshape(members, inputs + 1, outputs)
            self._layers.append((block[:, :-1].copy(), block[:, -1:].copy()))
        self._members = np.arange(members)
        """Those that still have an episode to play. Only their layers and memories are kept."""
        width = len(self._layers[-1][0][0]) * design.recurrent
        self._memory = np.zeros((members, rows_each, width), np.float32)
        self._outputs = np.zeros((members, rows_each, design.outputs), np.float32)

    def keep_only(self, live: np.ndarray) -> None:
        # A member keeps all its rows, as a product of another shape gives other bits.
        kept = live.reshape(self._outputs.shape[:2])[self._members].sum(axis=1) > 0
        if not kept.all():
            self._members, self._memory = self._members[kept], self._memory[kept]
            self._layers = [(weight[kept], bias[kept]) for weight, bias in self._layers]

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        values = inputs.reshape(*self._outputs.shape[:2], -1)[self._members]
        depth = len(self._design.hidden_sizes or ())
        for layer in self._layers[:depth]:
            values = np.tanh(_linear(values, layer))
        if self._design.recurrent:
            self._memory = _gru(values, self._memory, *self._layers[depth:-1])
            values = np.tanh(self._memory)
        values = _linear(values, self._layers[-1])
        self._outputs[self._members] = values if self._design.is_discrete else np.tanh(values)
        return self._outputs.reshape(len(inputs), -1)


def _linear(values: np.ndarray, layer: _Layer) -> np.ndarray:
    return values @ layer[0] + layer[1]


def _gru(
    values: np.ndarray, memory: np.ndarray, of_values: _Layer, of_memory: _Layer
) -> np.ndarray:
    new, old, width = _linear(values, of_values), _linear(memory, of_memory), memory.shape[-1]
    # The logistic function by way of tanh, which cannot overflow.
    gates = 0.5 + 0.5 * np.tanh(0.5 * (new[..., : 2 * width] + old[..., : 2 * width]))
    reset, update = gates[..., :width], gates[..., width:]
    candidate = np.tanh(new[..., 2 * width :] + reset * old[..., 2 * width :])
    return candidate + update * (memory - candidate)
