"""Python's and NumPy's plain values as trees of arrays and JSON, which need no pickle."""

import contextlib
import random
import sys
from collections import OrderedDict, deque
from collections.abc import Iterator
from enum import Enum
from operator import attrgetter
from types import SimpleNamespace
from typing import Any

import numpy as np

from paddock.envs.helper_objects import HelperObjects, attributes_of

_SCALARS = frozenset({type(None), bool, int, float, str})
_SEQUENCES: dict[str, Any] = {each.__name__: each for each in (list, tuple, set, frozenset)}
_BIT_GENERATORS = ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")
_MOST_LEVELS = 16
_ARRAY_BYTES_PER_ITEM = 100


class NotPlain(Exception):
    """A value of another type, or too large a one."""


def to_tree(value: Any, most_items: int, helpers: HelperObjects) -> Any:
    """A copy, which refers to `helpers` by path. Every 100 bytes of an array count as one item."""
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
        if _is_tensor(value):
            return ["tensor", tree_of(value.numpy(force=True), level), str(value.device)]
        if kind is np.random.Generator:
            return ["generator", tree_of(value.bit_generator.state, level)]
        if kind is np.random.RandomState:
            return ["random_state", tree_of(value.get_state(legacy=False), level)]
        if kind is random.Random:
            version, words, gauss = value.getstate()
            return ["random", version, np.array(words), gauss]
        if id(value) in helpers.path_by_id:
            return ["helper", helpers.path_by_id[id(value)]]
        content, name = _content_of(value, helpers), f"{kind.__module__}:{kind.__qualname__}"
        if _loaded_class(name) is not kind:
            raise NotPlain(f"a {kind.__name__}")
        return ["instance", name, tree_of(content, level)]

    def trees_of(values: Any, level: int) -> Iterator[Any]:
        return (tree_of(each, level + 1) for each in values)

    return tree_of(value, 0)


def from_tree(tree: Any, helpers: HelperObjects) -> Any:
    def value_of(tree: Any) -> Any:
        match tree:
            case ["array", array]:
                return array.copy()
            case ["scalar", array]:
                return array[()]
            case ["dict", pairs]:
                return {value_of(key): value_of(value) for key, value in pairs}
            case ["deque", items, longest]:
                return deque(map(value_of, items), longest)
            case ["tensor", array, device]:
                import torch  # Whoever had a tensor has loaded it.

                return torch.from_numpy(value_of(array)).to(device)
            case ["generator", state]:
                return np.random.Generator(_bit_generator(value_of(state)))
            case ["random_state", state]:
                legacy = np.random.RandomState(_bit_generator(state := value_of(state)))
                legacy.set_state(state)
                return legacy
            case ["random", version, words, gauss]:
                (generator := random.Random()).setstate((version, tuple(words.tolist()), gauss))
                return generator
            case ["helper", path]:
                return helpers.by_path[path]
            case ["instance", name, content]:
                return _instance_of(_loaded_class(name), value_of(content), helpers)
            case [name, items, _]:
                return _SEQUENCES[name](map(value_of, items))
        return tree

    return value_of(tree)


def _content_of(value: Any, helpers: HelperObjects) -> Any:
    """What `_instance_of` needs to make an enum's member, a named tuple or a helper again."""
    if isinstance(value, Enum):
        return value.value
    if _is_named_tuple(type(value)):
        return tuple(value)
    if _can_be_copied(type(value), helpers):
        return attributes_of(value)
    raise NotPlain(f"a {type(value).__name__}")


def _instance_of(kind: Any, content: Any, helpers: HelperObjects) -> Any:
    if issubclass(kind, Enum):
        return kind(content)
    if _is_named_tuple(kind):
        return kind._make(content)
    if not _can_be_copied(kind, helpers):
        raise NotPlain(f"a {kind.__name__}")
    instance = kind.__new__(kind)
    for name, value in content.items():
        object.__setattr__(instance, name, value)
    return instance


def _is_named_tuple(kind: type) -> bool:
    return issubclass(kind, tuple) and hasattr(kind, "_make")


def _can_be_copied(kind: Any, helpers: HelperObjects) -> bool:
    """What has to be closed holds something of its process, and a native base hides state."""
    is_all_python = kind is SimpleNamespace or kind.__new__ is object.__new__
    is_closed = hasattr(kind, "close") or hasattr(kind, "__del__")
    return is_all_python and not is_closed and helpers.is_helper_class(kind)


def _loaded_class(name: str) -> type:
    """Nothing is imported, so that a stored state cannot bring code with it."""
    module, _, path = name.partition(":")
    with contextlib.suppress(KeyError, AttributeError):
        if isinstance(kind := attrgetter(path)(sys.modules[module]), type):
            return kind
    raise NotPlain(f"a {path}")


def _is_tensor(value: Any) -> bool:
    """By name, as most simulator processes never load torch."""
    return type(value).__name__ == "Tensor" and hasattr(value, "detach")


def _bit_generator(state: dict[str, Any]) -> Any:
    name = _BIT_GENERATORS[_BIT_GENERATORS.index(state["bit_generator"])]
    (generator := getattr(np.random, name)()).state = state
    return generator


def overwrite(target: Any, value: Any) -> bool:
    """Make `target` equal `value` in place, for whoever else holds it. Returns whether it could."""
    if isinstance(target, np.ndarray):
        target[...] = value
    elif _is_tensor(target):
        target.detach().copy_(value)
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
