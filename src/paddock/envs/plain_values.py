"""Python's and NumPy's plain values as trees of arrays and JSON, which need no pickle."""

import random
from collections import OrderedDict, deque
from collections.abc import Iterator
from typing import Any

import numpy as np

_SCALARS = frozenset({type(None), bool, int, float, str})
_SEQUENCES: dict[str, Any] = {each.__name__: each for each in (list, tuple, set, frozenset)}
_BIT_GENERATORS = ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")
_MOST_LEVELS = 16
_ARRAY_BYTES_PER_ITEM = 100


class NotPlain(Exception):
    """A value of another type, or too large a one."""


def to_tree(value: Any, most_items: int) -> Any:
    """A copy. Every 100 bytes of an array count as one item."""
    left = most_items

    def spend(items: int, level: int) -> None:
        nonlocal left
        left -= items
        if left < 0 or level > _MOST_LEVELS:
            raise NotPlain("too much")

    def tree_of(value: Any, level: int) -> Any:
        if (kind := type(value)) in _SCALARS:
            return value
        if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biufU":
            spend(value.nbytes // _ARRAY_BYTES_PER_ITEM, level)
            return ["array" if isinstance(value, np.ndarray) else "scalar", np.array(value)]
        if kind in (dict, OrderedDict):
            spend(len(value), level)
            return ["dict", [list(trees_of(pair, level)) for pair in value.items()]]
        if kind is deque or _SEQUENCES.get(kind.__name__) is kind:
            spend(len(value), level)
            return [kind.__name__, list(trees_of(value, level)), getattr(value, "maxlen", None)]
        if kind.__name__ == "Tensor" and hasattr(value, "detach"):
            return ["tensor", tree_of(value.numpy(force=True), level), str(value.device)]
        if kind is np.random.Generator:
            return ["generator", tree_of(value.bit_generator.state, level)]
        if kind is np.random.RandomState:
            return ["random_state", tree_of(value.get_state(legacy=False), level)]
        if kind is random.Random:
            version, words, gauss = value.getstate()
            return ["random", version, np.array(words), gauss]
        raise NotPlain(f"a {kind.__name__}")

    def trees_of(values: Any, level: int) -> Iterator[Any]:
        return (tree_of(each, level + 1) for each in values)

    return tree_of(value, 0)


def from_tree(tree: Any) -> Any:
    match tree:
        case ["array", array]:
            return array.copy()
        case ["scalar", array]:
            return array[()]
        case ["dict", pairs]:
            return {from_tree(key): from_tree(value) for key, value in pairs}
        case ["deque", items, longest]:
            return deque(map(from_tree, items), longest)
        case ["tensor", array, device]:
            import torch  # Whoever had a tensor has loaded it.

            return torch.from_numpy(from_tree(array)).to(device)
        case ["generator", state]:
            return np.random.Generator(_bit_generator(from_tree(state)))
        case ["random_state", state]:
            legacy = np.random.RandomState(_bit_generator(state := from_tree(state)))
            legacy.set_state(state)
            return legacy
        case ["random", version, words, gauss]:
            (generator := random.Random()).setstate((version, tuple(words.tolist()), gauss))
            return generator
        case [name, items, _]:
            return _SEQUENCES[name](map(from_tree, items))
    return tree


def _bit_generator(state: dict[str, Any]) -> Any:
    name = _BIT_GENERATORS[_BIT_GENERATORS.index(state["bit_generator"])]
    (generator := getattr(np.random, name)()).state = state
    return generator


def overwrite(target: Any, value: Any) -> bool:
    """Make `target` equal `value` in place, for whoever else holds it. Returns whether it could."""
    if isinstance(target, np.ndarray):
        target[...] = value
    elif isinstance(target, dict | set):
        target.clear()
        target.update(value)
    elif isinstance(target, list | deque):
        target.clear()
        target.extend(value)
    elif isinstance(target, np.random.Generator):
        target.bit_generator.state = value.bit_generator.state
    elif isinstance(target, np.random.RandomState):
        target.set_state(value.get_state(legacy=False))
    elif isinstance(target, random.Random):
        target.setstate(value.getstate())
    else:
        return False
    return True
