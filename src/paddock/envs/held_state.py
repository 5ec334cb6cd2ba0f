"""The state in an object and in all that it holds, as changes to a newly made one."""

from collections.abc import Iterator
from typing import Any

from paddock.envs.held_objects import MOST_ITEMS, SCALARS, HeldObjects, has_state_dict
from paddock.envs.plain_values import NotPlain, TreeReader, TreeWriter, overwrite
from paddock.errors import InputError

MOST_ITEMS_OF_STATE_DICT = 1000 * MOST_ITEMS
_ABSENT = object()


class HeldState:
    """A helper with `state_dict` and `load_state_dict` says for itself what its state is."""

    def __init__(self, held: HeldObjects) -> None:
        self._held = held
        helpers = {path: each for path, each in held.by_path.items() if held.is_helper(type(each))}
        self._with_state_dict = [path for path in helpers if has_state_dict(type(helpers[path]))]
        self._first_attributes = {
            path: held.attributes_of(helper)
            for path, helper in helpers.items()
            if not has_state_dict(type(helper))
        }

    def _state_dicts(self, writer: TreeWriter) -> list[Any]:
        by_path = self._held.by_path
        return [
            ["state_dict", e, _state_dict_of(by_path[e], writer)] for e in self._with_state_dict
        ]

    def _changed_attributes(self) -> Iterator[tuple[str, str, Any]]:
        for path, attributes in self._first_attributes.items():
            for name, value in self._held.attributes_of(self._held.by_path[path]).items():
                first = attributes.get(name, _ABSENT)
                is_equal = type(value) is type(first) in SCALARS and value == first
                if not (value is first or is_equal):
                    yield path, name, value

    def load(self, saved: dict[str, Any], gpu: str | None = None) -> None:
        """Tensors that were on a GPU go to the device `gpu`, if one is named."""
        reader, by_path = TreeReader(self._held, gpu), self._held.by_path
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
        return writer.write(helper.state_dict(), MOST_ITEMS_OF_STATE_DICT)
    except NotPlain as error:
        raise InputError(
            f"The state_dict of {type(helper).__name__} holds {error}. It may hold numbers, "
            "text, arrays, tensors, generators, and lists and dicts of those."
        ) from None
