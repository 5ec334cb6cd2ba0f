"""Find the objects in which an environment may keep its state."""

import functools
import sys
from collections import deque
from collections.abc import Iterator
from enum import Enum
from itertools import islice
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

# The search runs once, but every helper that it finds is looked at before every reset.
_MOST_HELPERS, _MOST_LEVELS, _MOST_ITEMS_OF_EACH, _MOST_SEARCHED = 1000, 8, 1000, 100_000


class HelperObjects:
    """An environment's layers and the instances of its own classes that they hold.

    Each has a path, by which another instance of the environment finds its counterpart. A
    library's objects are left out, as their attributes may belong to one process.
    """

    def __init__(self, layers: list[gym.Env]) -> None:
        self._packages = {"gymnasium", *(_package_of(type(each)) for each in layers)}
        self.by_path = dict(islice(self._search(layers), _MOST_HELPERS))
        self.path_by_id = {id(helper): path for path, helper in self.by_path.items()}

    def is_helper_class(self, kind: type) -> bool:
        if issubclass(kind, gym.Space | EnvSpec | type | Enum | tuple | list | dict):
            return False
        is_known = kind is SimpleNamespace or _package_of(kind) in self._packages
        return is_known or _is_in_repository(kind.__module__)

    def _search(self, layers: list[gym.Env]) -> Iterator[tuple[str, Any]]:
        """Breadth first, so that the limits cut off what is farthest from the environment."""
        seen = set(map(id, layers))
        queue: deque[tuple[str, Any, int]] = deque(
            (str(depth), layer, 1) for depth, layer in enumerate(layers)
        )
        while queue:
            path, value, level = queue.popleft()
            if isinstance(value, list | tuple | deque | dict):
                items = value.values() if isinstance(value, dict) else value
                parts: Any = islice(enumerate(items), _MOST_ITEMS_OF_EACH)
            elif level == 1 or self.is_helper_class(type(value)):
                yield path, value
                parts = () if has_state_dict(value) else attributes_of(value).items()
            else:
                continue
            for name, part in parts if level < _MOST_LEVELS and len(seen) < _MOST_SEARCHED else ():
                if id(part) not in seen and not isinstance(part, int | float | str):
                    seen.add(id(part))
                    queue.append((f"{path}.{name}", part, level + 1))


def has_state_dict(helper: Any) -> bool:
    return hasattr(type(helper), "state_dict") and hasattr(type(helper), "load_state_dict")


def attributes_of(helper: Any) -> dict[str, Any]:
    """As `vars`, with those in `__slots__`."""
    state: Any = object.__getstate__(helper)
    ordinary, slots = state if isinstance(state, tuple) else (state, None)
    return {**(ordinary or {}), **(slots or {})}


@functools.cache
def _is_in_repository(module: str) -> bool:
    file = Path(getattr(sys.modules.get(module), "__file__", None) or "")
    return Path.cwd() in file.parents and "site-packages" not in file.parts


def _package_of(kind: type) -> str:
    return kind.__module__.partition(".")[0]
