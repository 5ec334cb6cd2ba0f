"""What an environment carries from one episode to the next, such as a curriculum's level."""

import contextlib
from collections.abc import Iterator
from typing import Any

import gymnasium as gym

from paddock.envs.held_objects import MOST_ITEMS, SCALARS, HeldObjects, has_state_dict
from paddock.envs.plain_values import (
    NotPlain,
    TooLarge,
    TreeReader,
    TreeWriter,
    can_overwrite,
    overwrite,
)
from paddock.errors import InputError
from paddock.runtime.messages import encode

_MOST_ITEMS_WATCHED, _MOST_ITEMS_OF_STATE_DICT = 5 * MOST_ITEMS, 1000 * MOST_ITEMS
_ABSENT = object()


class CarriedState:
    """Made after the first reset. It saves the plain attributes and contents that have changed.

    So a port or handle that the environment got at its start stays that of its own process. A
    helper with `state_dict` and `load_state_dict` says for itself what its state is.
    """

    def __init__(self, layers: list[gym.Env]) -> None:
        self._held = held = HeldObjects(layers)
        helpers = {path: each for path, each in held.by_path.items() if held.is_helper(type(each))}
        self._with_state_dict = [path for path in helpers if has_state_dict(helpers[path])]
        self._first_attributes = {
            path: held.attributes_of(helper)
            for path, helper in helpers.items()
            if not has_state_dict(helper)
        }
        self._first_contents = dict(self._small_contents())

    def _small_contents(self) -> Iterator[tuple[str, bytes]]:
        left = _MOST_ITEMS_WATCHED
        for path, each in self._held.by_path.items():
            if can_overwrite(each):
                with contextlib.suppress(NotPlain):
                    writer = TreeWriter(self._held)
                    tree = writer.write(each, min(left, MOST_ITEMS), content=True)
                    left -= writer.items
                    yield path, encode(tree)

    def save(self) -> dict[str, Any]:
        """`lost` names the containers that have changed and can no longer be saved."""
        writer, by_path = TreeWriter(self._held), self._held.by_path
        changes: list[Any] = []
        lost = []
        for path, first in self._first_contents.items():
            try:
                if encode(TreeWriter(self._held).write(by_path[path], content=True)) != first:
                    changes.append(["content", path, writer.write(by_path[path], content=True)])
            except NotPlain as error:
                # Other objects in a list are mostly an engine's bodies, which a reset makes again.
                if isinstance(error, TooLarge) or isinstance(by_path[path], dict):
                    lost.append(f"{path.partition('.')[2]}, which holds {error}")
        for path, name, value in self._changed_attributes():
            with contextlib.suppress(NotPlain):
                changes.append(["attribute", path, name, writer.write(value)])
        for path in self._with_state_dict:
            changes.append(["state_dict", path, _state_dict_of(by_path[path], writer)])
        return {"changes": changes, "lost": lost}

    def _changed_attributes(self) -> Iterator[tuple[str, str, Any]]:
        for path, attributes in self._first_attributes.items():
            for name, value in self._held.attributes_of(self._held.by_path[path]).items():
                first = attributes.get(name, _ABSENT)
                is_equal = type(value) is type(first) in SCALARS and value == first
                if not (value is first or is_equal):
                    yield path, name, value

    def load(self, saved: dict[str, Any]) -> None:
        reader, by_path = TreeReader(self._held), self._held.by_path
        for change in saved["changes"]:
            match change:
                case ["content", path, tree]:
                    overwrite(by_path[path], reader.read(tree))
                case ["attribute", path, name, tree]:  # A frozen dataclass allows this too.
                    object.__setattr__(by_path[path], name, reader.read(tree))
                case ["state_dict", path, tree]:
                    by_path[path].load_state_dict(reader.read(tree))


def _state_dict_of(helper: Any, writer: TreeWriter) -> Any:
    try:
        return writer.write(helper.state_dict(), _MOST_ITEMS_OF_STATE_DICT)
    except NotPlain as error:
        raise InputError(
            f"The state_dict of {type(helper).__name__} holds {error}. It may hold numbers, "
            "text, arrays, tensors, generators, and lists and dicts of those."
        ) from None
