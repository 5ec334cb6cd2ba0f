"""Parts for the validators of settings, whose errors `Settings.parse` puts into words."""

from collections.abc import Callable, Mapping
from typing import Any

from pydantic import ValidationError
from pydantic_core import InitErrorDetails


def bad_setting(key: str, problem: str) -> ValidationError:
    """For a check across groups. A ValueError there would be reported without any key."""
    details = InitErrorDetails(
        type="value_error", loc=tuple(key.split(".")), input=None, ctx={"error": problem}
    )
    return ValidationError.from_exception_data("Settings", [details])


def tag_by_name(default: str) -> Callable[[Any], str]:
    """For a group that is one of several kinds. Its tag is its `name` in angle brackets."""

    def tag_of(group: Any) -> str:
        if isinstance(group, Mapping):
            return f"<{group.get('name', default)}>"
        return f"<{getattr(group, 'name', '')}>"

    return tag_of
