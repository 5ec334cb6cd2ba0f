"""Find the objects that an environment or a learner holds, in which it may keep its state."""

import functools
import sys
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from enum import Enum
from itertools import islice
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

SCALARS = frozenset({type(None), bool, int, float, str})
MOST_ITEMS = 10_000
"""State is copied at every reset, so a dataset must not count as state."""
_MOST_OBJECTS, _MOST_LEVELS = 2000, 8
# Every reset replaces a layer's generator, and the rest is no state.
_GYMNASIUMS_OWN = frozenset({"_np_random", "_np_random_seed", "env", "metadata", "_metadata"})


class HeldObjects:
    """Each has a path, by which another instance of the environment finds its counterpart.

    The search goes through containers and helpers, which are the environment's layers and the
    instances of its own classes. A library's attributes may belong to one process.
    """

    _left_out = _GYMNASIUMS_OWN
    """Attributes of the layers."""

    def __init__(self, layers: Sequence[Any]) -> None:
        self._packages = {"gymnasium", *(_package_of(type(each)) for each in layers)}
        self._layer_ids = set(map(id, layers))
        self.by_path = dict(islice(self._search(layers), _MOST_OBJECTS))
        self.path_by_id = {id(held): path for path, held in self.by_path.items()}

    def is_helper(self, kind: type) -> bool:
        if issubclass(kind, gym.Space | EnvSpec | type | Enum | tuple | list | dict):
            return False
        is_known = kind is SimpleNamespace or _package_of(kind) in self._packages
        return is_known or _is_in_repository(_module_of(kind))

    def attributes_of(self, helper: Any) -> dict[str, Any]:
        """As `vars`, with those in `__slots__`."""
        state: Any = object.__getstate__(helper)
        ordinary, slots = state if isinstance(state, tuple) else (state, None)
        found = {**(ordinary or {}), **(slots or {})}
        left_out = self._left_out if id(helper) in self._layer_ids else ()
        return {name: value for name, value in found.items() if name not in left_out}

    def _search(self, layers: Sequence[Any]) -> Iterator[tuple[str, Any]]:
        """Breadth first, so that the limits cut off what is farthest from the environment."""
        seen = set(self._layer_ids)
        queue = deque((str(depth), layer, 1) for depth, layer in enumerate(layers))
        while queue:
            path, held, level = queue.popleft()
            yield path, held
            if level < _MOST_LEVELS and len(seen) < _MOST_OBJECTS:
                for name, part in self._parts_of(held):
                    if type(part) not in SCALARS and id(part) not in seen:
                        seen.add(id(part))
                        queue.append((f"{path}.{name}", part, level + 1))

    def _parts_of(self, held: Any) -> Iterable[tuple[Any, Any]]:
        if self.is_helper(type(held)):
            return () if has_state_dict(type(held)) else self.attributes_of(held).items()
        # A tenth, so that one long list leaves room for the other objects.
        if isinstance(held, list | tuple | deque | dict) and len(held) <= _MOST_OBJECTS // 10:
            return enumerate(held.values() if isinstance(held, dict) else held)
        return ()


def has_state_dict(kind: type) -> bool:
    return hasattr(kind, "state_dict") and hasattr(kind, "load_state_dict")


@functools.cache
def _is_in_repository(module: str) -> bool:
    file = Path(getattr(sys.modules.get(module), "__file__", None) or "")
    return Path.cwd() in file.parents and "site-packages" not in file.parts


def _package_of(kind: type) -> str:
    return _module_of(kind).partition(".")[0]


def _module_of(kind: type) -> str:
    return getattr(kind, "__module__", "builtins")  # SWIG's classes have none.
