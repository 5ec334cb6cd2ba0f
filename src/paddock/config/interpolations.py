"""Resolve interpolations such as ${seed}, within a limit on what they expand to."""

import re
from typing import Any, cast

from omegaconf import MISSING, OmegaConf

from paddock.config.user_files import MOST_VALUES, values_in

# The key in ${a.b}, ${..a[0]} or ${oc.select:a.b,null}.
_REFERENCE = re.compile(r"\$\{\s*(?:[\w.]+:\s*['\"]?)?(\.*)([\w.\[\]-]*)")

_Key = tuple[str, ...]


def resolve(unresolved: dict[str, Any]) -> dict[str, Any]:
    """Raises `ValueError`, or one of OmegaConf's errors."""
    _require_bounded(unresolved)
    if is_literal(unresolved):
        return unresolved
    config = OmegaConf.create(unresolved)
    return cast(dict[str, Any], OmegaConf.to_container(config, resolve=True, throw_on_missing=True))


def is_literal(value: Any) -> bool:
    """Whether it holds neither an interpolation nor OmegaConf's mark of a missing value."""
    text = repr(value)
    return "${" not in text and MISSING not in text


def _require_bounded(unresolved: Any) -> None:
    """OmegaConf resolves a key anew for each mention, so a few lines can take it years."""
    values: dict[_Key, Any] = {}
    sizes: dict[_Key, int] = {}

    def index(key: _Key, value: Any) -> None:
        values[key] = value
        for name, child in _children(value):
            index((*key, name), child)

    def size(key: _Key) -> int:
        if key not in sizes:
            sizes[key] = 1  # OmegaConf reports a cycle itself.
            text = value if isinstance(value := values[key], str) else ""
            parts = [(*key, name) for name, _ in _children(value)]
            for dots, dotted in _REFERENCE.findall(text):
                target = (*(key[: -len(dots)] if dots else ()), *re.findall(r"[\w-]+", dotted))
                while target not in values:  # The rest may lie behind another interpolation.
                    target = target[:-1]
                parts.append(target)
            sizes[key] = values_in(text) + sum(map(size, parts))
        return sizes[key]

    index((), unresolved)
    if size(()) > MOST_VALUES:
        raise ValueError(
            f"with its interpolations written out, it has more than {MOST_VALUES:,} values. "
            "Shorten it."
        )


def _children(value: Any) -> list[tuple[str, Any]]:
    if isinstance(value, list):
        value = dict(enumerate(value))
    return [(str(name), child) for name, child in value.items()] if isinstance(value, dict) else []
