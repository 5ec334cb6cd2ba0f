"""What an environment carries from one episode to the next, such as a curriculum's level."""

import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from paddock.envs.plain_values import NotPlain, from_tree, overwrite, to_tree
from paddock.errors import InputError
from paddock.runtime.messages import encode

# An attribute is copied at every reset, so a dataset must not count as state.
_MOST_ITEMS, _MOST_ITEMS_OF_STATE_DICT = 10_000, 10_000_000
_MOST_LEVELS = 3
# Every reset replaces the generator, and the rest is no state.
_GYMNASIUMS_OWN = frozenset({"_np_random", "_np_random_seed", "env", "metadata", "_metadata"})
_UNKNOWN = object()


class CarriedState:
    """Made after the first reset. It saves the plain attributes that have changed since.

    So a port or handle that the environment got at its start stays that of its own process. An
    environment or wrapper with `state_dict` and `load_state_dict` speaks for itself instead.
    """

    def __init__(self, layers: list[gym.Env]) -> None:
        self._owners = dict(_owners_in(layers))
        self._first = {
            path: {name: (value, _tree_of(value)) for name, value in vars(owner).items()}
            for path, owner in self._owners.items()
            if not _speaks_for_itself(owner)
        }

    def save(self) -> dict[str, Any]:
        saved = {path: self._state_of(path, owner) for path, owner in self._owners.items()}
        return {path: state for path, state in saved.items() if state}

    def _state_of(self, path: str, owner: Any) -> Any:
        if path not in self._first:
            try:
                return [to_tree(owner.state_dict(), _MOST_ITEMS_OF_STATE_DICT)]
            except NotPlain as error:
                raise InputError(
                    f"The state_dict of {type(owner).__name__} holds {error}. It may hold numbers, "
                    "text, arrays, tensors, generators, and lists and dicts of those."
                ) from None
        changed = {}
        for name, value in vars(owner).items():
            first, first_tree = self._first[path].get(name, (_UNKNOWN, _UNKNOWN))
            is_same_object = value is first
            if name in _GYMNASIUMS_OWN or (is_same_object and not isinstance(first_tree, list)):
                continue
            tree = _tree_of(value, may_be_any_dict=is_same_object)
            if tree is not _UNKNOWN and not (is_same_object and encode(tree) == encode(first_tree)):
                changed[name] = [tree, is_same_object]
        return changed

    def load(self, saved: dict[str, Any]) -> None:
        """An attribute that had been changed in place is so again, as others may hold it too."""
        for path in (each for each in saved if each in self._owners):
            owner = self._owners[path]
            if path not in self._first:
                owner.load_state_dict(from_tree(saved[path][0]))
                continue
            for name, (tree, is_same_object) in saved[path].items():
                value = from_tree(tree)
                if not (is_same_object and overwrite(vars(owner).get(name), value)):
                    vars(owner)[name] = value


def _tree_of(value: Any, may_be_any_dict: bool = True) -> Any:
    with contextlib.suppress(NotPlain):
        is_special_dict = isinstance(value, dict) and type(value) is not dict
        if is_special_dict and may_be_any_dict and len(value) <= _MOST_ITEMS:
            value = dict(value)  # A defaultdict or a Counter can be filled again in place.
        return to_tree(value, _MOST_ITEMS)
    return _UNKNOWN


def _speaks_for_itself(owner: Any) -> bool:
    return hasattr(type(owner), "state_dict") and hasattr(type(owner), "load_state_dict")


def _owners_in(layers: list[gym.Env]) -> Iterator[tuple[str, Any]]:
    """The environment, its wrappers, and their helper objects. A library's objects are left out."""
    packages, seen = {_package_of(each) for each in layers}, set(map(id, layers))
    level = {str(depth): layer for depth, layer in enumerate(layers)}
    for _ in range(_MOST_LEVELS):
        yield from level.items()
        below = {}
        for path, owner in level.items():
            for name, value in {} if _speaks_for_itself(owner) else vars(owner).items():
                if id(value) not in seen and _is_helper(value, packages):
                    seen.add(id(value))
                    below[f"{path}.{name}"] = value
        level = below


def _package_of(value: Any) -> str:
    return type(value).__module__.partition(".")[0]


def _is_helper(value: Any, packages: set[str]) -> bool:
    if not hasattr(value, "__dict__") or isinstance(value, gym.Space | EnvSpec | type):
        return False
    if _package_of(value) in packages:
        return True
    file = Path(getattr(sys.modules.get(type(value).__module__), "__file__", None) or "")
    return Path.cwd() in file.parents and "site-packages" not in file.parts
