"""Python's and NumPy's plain values as trees of arrays and JSON, which need no pickle."""

import contextlib
import random
import sys
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Iterable
from enum import Enum
from operator import attrgetter
from types import SimpleNamespace
from typing import Any

import numpy as np

from paddock.envs.held_objects import MOST_ITEMS, SCALARS, HeldObjects

_SEQUENCES: dict[str, Any] = {each.__name__: each for each in (list, tuple, set, frozenset)}
_MAPPINGS: dict[str, Any] = {each.__name__: each for each in (dict, OrderedDict, Counter)}
_DEFAULTS: dict[str, Any] = {each.__name__: each for each in (int, float, list, set, dict)}
_GENERATORS = np.random.Generator | np.random.RandomState | random.Random
_BIT_GENERATORS = ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")
_MOST_LEVELS = 16
_ARRAY_BYTES_PER_ITEM = 100


class NotPlain(Exception):
    """A value of another type, or too large a one."""


class TooLarge(NotPlain):
    """It has more items than were allowed."""


class TreeWriter:
    """Copies values. It refers to a held object by its path, and to a repeated one by its number.

    So whatever was one object is one again when a `TreeReader` reads the trees in their order.
    """

    def __init__(self, held: HeldObjects) -> None:
        self._held, self._most_items = held, 0
        # The objects are kept too, so that no other gets the id of one.
        self._written: dict[int, tuple[int, Any]] = {}
        self.items = 0
        """In the latest tree. Every 100 bytes of an array count as one."""

    def write(self, value: Any, most_items: int = MOST_ITEMS, *, content: bool = False) -> Any:
        """With `content`, it copies what a held object contains, for `overwrite`."""
        self.items, self._most_items, before = 0, most_items, len(self._written)
        try:
            return self._copy(_as_builtin(value), 0) if content else self._tree(value, 0)
        except NotPlain:
            while len(self._written) > before:
                self._written.popitem()
            raise

    def _tree(self, value: Any, level: int) -> Any:
        if type(value) in SCALARS:
            return value
        if id(value) in self._held.path_by_id:
            return ["held", self._held.path_by_id[id(value)]]
        if id(value) in self._written:
            return ["again", self._written[id(value)][0]]
        if level > _MOST_LEVELS:
            raise NotPlain("too many levels")
        tree = self._copy(value, level)
        self._written[id(value)] = len(self._written), value
        return ["new", tree]

    def _trees(self, values: Iterable[Any], count: int, level: int) -> list[Any]:
        self._spend(count)
        return [self._tree(each, level + 1) for each in values]

    def _spend(self, items: int) -> None:
        self.items += items
        if self.items > self._most_items:
            raise TooLarge("too many items")

    def _copy(self, value: Any, level: int) -> Any:
        kind = type(value)
        if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biufU":
            self._spend(value.nbytes // _ARRAY_BYTES_PER_ITEM)
            return ["array" if isinstance(value, np.ndarray) else "scalar", np.array(value)]
        if _is_tensor(value):
            self._spend(value.nbytes // _ARRAY_BYTES_PER_ITEM)
            return ["tensor", value.numpy(force=True).copy(), str(value.device)]
        if kind is deque or kind in _SEQUENCES.values():
            items = self._trees(value, len(value), level)
            return [kind.__name__, items, getattr(value, "maxlen", None)]
        default = value.default_factory if kind is defaultdict else None
        if kind in _MAPPINGS.values() or default in _DEFAULTS.values():
            pairs = (each for pair in value.items() for each in pair)
            items = self._trees(pairs, len(value), level)
            return ["mapping", kind.__name__, default and default.__name__, items]
        if kind is np.random.Generator:
            return ["generator", value.bit_generator.state]
        if _is_torchs_generator(value):
            return ["torch_generator", value.get_state().numpy(), str(value.device)]
        if kind is np.random.RandomState:
            return ["random_state", value.get_state(legacy=False)]
        if kind is random.Random:
            version, words, gauss = value.getstate()
            return ["random", version, np.array(words), gauss]
        content, name = self._content_of(value), f"{kind.__module__}:{kind.__qualname__}"
        if _loaded_class(name) is not kind:
            raise NotPlain(f"a {kind.__name__}")
        return ["instance", name, self._tree(content, level)]

    def _content_of(self, value: Any) -> Any:
        if isinstance(value, Enum):
            return value.value
        if _is_named_tuple(type(value)):
            return tuple(value)
        if _can_be_copied(type(value), self._held):
            return self._held.attributes_of(value)
        raise NotPlain(f"a {type(value).__name__}")


class TreeReader:
    def __init__(self, held: HeldObjects, gpu: str | None = None) -> None:
        self._held, self._gpu, self._read = held, gpu, list[Any]()

    def read(self, tree: Any) -> Any:
        match tree:
            case ["held", path]:
                return self._held.by_path[path]
            case ["again", number]:
                return self._read[number]
            case ["new", copy]:
                self._read.append(value := self.read(copy))
                return value
            case ["array", array]:
                return array.copy()
            case ["scalar", array]:
                return array[()]
            case ["tensor", array, device]:
                import torch  # Whoever had a tensor has loaded it.

                target = device if device == "cpu" else self._gpu or device
                return torch.from_numpy(array.copy()).to(target)
            case ["torch_generator", array, device]:
                import torch

                return torch.Generator(device).set_state(torch.from_numpy(array.copy()))
            case ["mapping", kind, default, items]:
                values = list(map(self.read, items))
                pairs = dict(zip(values[::2], values[1::2], strict=True))
                return defaultdict(_DEFAULTS[default], pairs) if default else _MAPPINGS[kind](pairs)
            case ["generator", state]:
                return np.random.Generator(_bit_generator(state))
            case ["random_state", state]:
                (legacy := np.random.RandomState(_bit_generator(state))).set_state(state)
                return legacy
            case ["random", version, words, gauss]:
                (generator := random.Random()).setstate((version, tuple(words.tolist()), gauss))
                return generator
            case ["instance", name, content]:
                return self._instance(_loaded_class(name), self.read(content))
            case ["deque", items, longest]:
                return deque(map(self.read, items), longest)
            case [kind, items, _]:
                return _SEQUENCES[kind](map(self.read, items))
        return tree

    def _instance(self, kind: Any, content: Any) -> Any:
        if issubclass(kind, Enum):
            return kind(content)
        if _is_named_tuple(kind):
            return kind._make(content)
        if not _can_be_copied(kind, self._held):
            raise NotPlain(f"a {kind.__name__}")
        instance = kind.__new__(kind)
        for name, value in content.items():
            object.__setattr__(instance, name, value)
        return instance


def can_overwrite(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.flags.writeable
    is_torchs = _is_tensor(value) or _is_torchs_generator(value)
    return is_torchs or isinstance(value, dict | set | list | deque | _GENERATORS)


def overwrite(target: Any, value: Any) -> None:
    """Make `target` equal `value` in place, for whoever else holds it."""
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
    elif _is_torchs_generator(target):
        target.set_state(value.get_state())
    elif isinstance(target, np.random.RandomState):
        target.set_state(value.get_state(legacy=False))
    else:
        target.setstate(value.getstate())


def _as_builtin(value: Any) -> Any:
    """A dict of any class can be filled again in place."""
    return dict(value) if isinstance(value, dict) and len(value) <= MOST_ITEMS else value


def _is_tensor(value: Any) -> bool:
    """By name, as most simulator processes never load torch."""
    return type(value).__name__ in ("Tensor", "Parameter") and hasattr(value, "detach")


def _is_torchs_generator(value: Any) -> bool:
    return type(value).__name__ == "Generator" and hasattr(value, "manual_seed")


def _is_named_tuple(kind: type) -> bool:
    return issubclass(kind, tuple) and hasattr(kind, "_make")


def _can_be_copied(kind: Any, held: HeldObjects) -> bool:
    """What has to be closed holds something of its process, and a native base hides state."""
    is_all_python = kind is SimpleNamespace or kind.__new__ is object.__new__
    is_closed = hasattr(kind, "close") or hasattr(kind, "__del__")
    is_network = hasattr(kind, "zero_grad")  # A copy would not be the one that is being trained.
    return is_all_python and not (is_closed or is_network) and held.is_helper(kind)


def _loaded_class(name: str) -> type:
    """Nothing is imported, so that a stored state cannot bring code with it."""
    module, _, path = name.partition(":")
    with contextlib.suppress(KeyError, AttributeError):
        if isinstance(kind := attrgetter(path)(sys.modules[module]), type):
            return kind
    raise NotPlain(f"a {path}")


def _bit_generator(state: dict[str, Any]) -> Any:
    name = _BIT_GENERATORS[_BIT_GENERATORS.index(state["bit_generator"])]
    (generator := getattr(np.random, name)()).state = state
    return generator
