"""Which settings go into a step's key: an option that is added later must not change it."""

import functools
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from paddock.config.validation import Settings


@dataclass(frozen=True)
class _Unkeyed:
    value: Any


def for_step(settings: Settings, **selection: Any) -> dict[str, Any]:
    """Settings as a step takes them. `selection` is Pydantic's `include` or `exclude`.

    The options in `always_keyed.json` are in every key. Any other is left out while it has its
    default. If that default changes, the store sees it in the settings that the step has stored.
    """
    kind, values = type(settings), settings.model_dump(mode="json", **selection)
    for name in values:
        own, default = getattr(settings, name), kind.model_fields[name]
        if name not in _always_keyed(kind) and own == default.get_default(
            call_default_factory=True
        ):
            values[name] = _Unkeyed(values[name])
        elif isinstance(own, Settings) and isinstance(values[name], dict):
            values[name] = for_step(own)
    return values


@functools.cache
def _always_keyed(kind: type) -> frozenset[str]:
    listed = _listed()
    names = (f"{each.__module__.removeprefix('paddock.')}.{each.__name__}" for each in kind.__mro__)
    return frozenset(option for name in names for option in listed.get(name, "").split())


@functools.cache
def _listed() -> dict[str, str]:
    return json.loads(Path(__file__).with_name("always_keyed.json").read_bytes())


def split_settings(settings: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """All of a step's settings as JSON gives them back, and the part that is in its key."""
    return json.loads(json.dumps(dict(settings), default=_value_of)), _keyed(settings)


def _value_of(value: object) -> Any:
    if not isinstance(value, _Unkeyed):
        raise TypeError(f"A step's settings must be JSON values, and {value!r} is not one.")
    return value.value


def _keyed(values: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: _keyed(value) if isinstance(value, Mapping) else value
        for key, value in values.items()
        if not isinstance(value, _Unkeyed)
    }


def agree(stored: Any, present: Any) -> bool:
    """Whether two versions of settings are equal in all the options that both have."""
    if isinstance(stored, dict) and isinstance(present, dict):
        return all(agree(stored[key], present[key]) for key in stored.keys() & present.keys())
    return bool(stored == present)
