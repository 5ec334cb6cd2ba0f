"""NEAT's networks, each of its own shape, in one compiled loop. It computes as neat-python does.

A network's values lie in slots: first the inputs, then the outputs, then the hidden nodes.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, TypeVar, get_args

import numba
import numpy as np

from paddock.studies.neuroevolution.policies.design import Design, Genes
from paddock.studies.neuroevolution.settings import Activation

F = TypeVar("F")
ACTIVATIONS: tuple[str, ...] = get_args(Activation)
"""Models store places in this list, so add only at its end."""
NODE = np.dtype([("slot", "i4"), ("activation", "i4"), ("bias", "f8"), ("links", "i8")])
"""In the order of evaluation. Each takes so many of the links, which are in the same order."""
LINK = np.dtype([("source", "i8"), ("weight", "f8")])
_TANH, _SIGMOID, _RELU, _IDENTITY, _CLAMPED, _SIN, _GAUSS, _ABS = range(len(ACTIVATIONS))


def _compiled(function: F) -> F:
    return numba.njit(cache=True, boundscheck=True)(function)  # A graph may be from anyone's file.


class _Graphs(NamedTuple):
    """One after another. Graph `i` has the nodes from `first_node[i]` to `first_node[i + 1]`."""

    nodes: np.ndarray
    links: np.ndarray
    first_node: np.ndarray
    first_link: np.ndarray


def count_slots(design: Design, genes: Genes) -> int:
    used = (genes["nodes"]["slot"], genes["links"]["source"])
    return max(design.inputs + design.outputs, *(int(each.max(initial=0)) + 1 for each in used))


class GraphNetworks:
    def __init__(self, design: Design, population: Sequence[Genes], rows_each: int) -> None:
        nodes, links = ([genes[key] for genes in population] for key in ("nodes", "links"))
        firsts = (np.cumsum([0, *map(len, each)]) for each in (nodes, links))
        self._graphs = _Graphs(np.concatenate(nodes), np.concatenate(links), *firsts)
        slots = count_slots(design, self._graphs._asdict())
        self._values = np.zeros((len(population) * rows_each, slots))
        self._outputs = self._values[:, design.inputs : design.inputs + design.outputs]
        self._rows, self._rows_each = np.arange(len(self._values)), rows_each
        self._is_recurrent = design.recurrent

    def keep_only(self, live: np.ndarray) -> None:
        self._rows = np.flatnonzero(live)

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        arrays = self._values, inputs, self._rows
        _evaluate(*self._graphs, *arrays, self._rows_each, self._is_recurrent)
        return self._outputs


@_compiled
def _activate(kind: int, z: float) -> float:
    if kind == _TANH:
        return math.tanh(2.5 * z)
    if kind == _SIGMOID:
        return 1 / (1 + math.exp(-min(max(5 * z, -60.0), 60.0)))
    if kind == _RELU:
        return max(z, 0.0)
    if kind == _CLAMPED:
        return min(max(z, -1.0), 1.0)
    if kind == _SIN:
        return math.sin(min(max(5 * z, -60.0), 60.0))
    if kind == _GAUSS:
        return math.exp(-5 * min(abs(z), 3.4) ** 2)
    return abs(z) if kind == _ABS else z


@_compiled
def _evaluate(
    nodes: np.ndarray,
    links: np.ndarray,
    first_node: np.ndarray,
    first_link: np.ndarray,
    values: np.ndarray,
    inputs: np.ndarray,
    rows: np.ndarray,
    rows_each: int,
    is_recurrent: bool,
) -> None:
    """In a recurrent graph every node sees the others as they were a step ago."""
    before = np.empty(values.shape[1])
    for row in rows:
        graph = row // rows_each
        for slot in range(inputs.shape[1]):
            values[row, slot] = inputs[row, slot]
        for slot in range(len(before) * is_recurrent):
            before[slot] = values[row, slot]
        next_link = first_link[graph]
        for index in range(first_node[graph], first_node[graph + 1]):
            node, total = nodes[index], 0.0
            for place in range(next_link, next_link + node.links):
                source = links[place].source
                seen = before[source] if is_recurrent else values[row, source]
                total += links[place].weight * seen
            next_link += node.links
            values[row, node.slot] = _activate(node.activation, node.bias + total)
