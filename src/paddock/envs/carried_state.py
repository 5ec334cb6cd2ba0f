"""What an environment carries from one episode to the next, such as a curriculum's level."""

import contextlib
from collections.abc import Iterator
from typing import Any

import gymnasium as gym

from paddock.envs.held_objects import MOST_ITEMS, HeldObjects
from paddock.envs.held_state import HeldState
from paddock.envs.plain_values import (
    NotPlain,
    TooLarge,
    TreeWriter,
    can_overwrite,
)
from paddock.runtime.messages import encode

_MOST_ITEMS_WATCHED = 5 * MOST_ITEMS


class CarriedState(HeldState):
    """Made after the first reset. It saves the plain attributes and contents that have changed.

    So a port or handle that the environment got at its start stays that of its own process.
    """

    def __init__(self, layers: list[gym.Env]) -> None:
        super().__init__(HeldObjects(layers))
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
        return {"changes": changes + self._state_dicts(writer), "lost": lost}
