"""What an environment carries from one episode to the next, such as a curriculum's level."""

import contextlib
from typing import Any

import gymnasium as gym

from paddock.envs.helper_objects import HelperObjects, attributes_of, has_state_dict
from paddock.envs.plain_values import NotPlain, from_tree, overwrite, to_tree
from paddock.errors import InputError
from paddock.runtime.messages import encode

# An attribute is copied at every reset, so a dataset must not count as state.
_MOST_ITEMS, _MOST_ITEMS_OF_STATE_DICT = 10_000, 10_000_000
# Every reset replaces the generator, and the rest is no state.
_GYMNASIUMS_OWN = frozenset({"_np_random", "_np_random_seed", "env", "metadata", "_metadata"})
_UNKNOWN = object()


class CarriedState:
    """Made after the first reset. It saves the plain attributes that have changed since.

    So a port or handle that the environment got at its start stays that of its own process. An
    environment or wrapper with `state_dict` and `load_state_dict` speaks for itself instead.
    """

    def __init__(self, layers: list[gym.Env]) -> None:
        self._layer_ids = set(map(id, layers))
        self._helpers = HelperObjects(layers)
        self._first = {
            path: {
                name: (each, self._tree_of(each)) for name, each in attributes_of(helper).items()
            }
            for path, helper in self._helpers.by_path.items()
            if not has_state_dict(helper)
        }

    def save(self) -> dict[str, Any]:
        saved = {
            path: self._changes_of(path, helper) if path in self._first else self._told_by(helper)
            for path, helper in self._helpers.by_path.items()
        }
        return {path: state for path, state in saved.items() if state}

    def _told_by(self, helper: Any) -> list[Any]:
        try:
            return [to_tree(helper.state_dict(), _MOST_ITEMS_OF_STATE_DICT, self._helpers)]
        except NotPlain as error:
            raise InputError(
                f"The state_dict of {type(helper).__name__} holds {error}. It may hold numbers, "
                "text, arrays, tensors, generators, and lists and dicts of those."
            ) from None

    def _changes_of(self, path: str, helper: Any) -> dict[str, Any]:
        changed = {}
        left_out = _GYMNASIUMS_OWN if id(helper) in self._layer_ids else ()
        for name, value in attributes_of(helper).items():
            first, first_tree = self._first[path].get(name, (_UNKNOWN, _UNKNOWN))
            is_same_object = value is first
            if name in left_out or (is_same_object and not isinstance(first_tree, list)):
                continue
            tree = self._tree_of(value, may_be_any_dict=is_same_object)
            if tree is not _UNKNOWN and not (is_same_object and encode(tree) == encode(first_tree)):
                changed[name] = [tree, is_same_object]
        return changed

    def _tree_of(self, value: Any, may_be_any_dict: bool = True) -> Any:
        with contextlib.suppress(NotPlain):
            is_special_dict = isinstance(value, dict) and type(value) is not dict
            if is_special_dict and may_be_any_dict and len(value) <= _MOST_ITEMS:
                value = dict(value)  # A defaultdict or a Counter can be filled again in place.
            return to_tree(value, _MOST_ITEMS, self._helpers)
        return _UNKNOWN

    def load(self, saved: dict[str, Any]) -> None:
        """An attribute that had been changed in place is so again, as others may hold it too."""
        for path, helper in self._helpers.by_path.items():
            if path not in saved:
                continue
            if path not in self._first:
                helper.load_state_dict(from_tree(saved[path][0], self._helpers))
                continue
            for name, (tree, is_same_object) in saved[path].items():
                value = from_tree(tree, self._helpers)
                if not (is_same_object and overwrite(getattr(helper, name, None), value)):
                    object.__setattr__(helper, name, value)  # A frozen dataclass allows this.
