"""Typed settings, and errors that name the key and the remedy."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Self, get_args, get_origin

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    ValidationError,
)
from pydantic_core import ErrorDetails

from paddock.experiment.errors import InputError, suggestion

# No shell expands the "~" in a YAML file or inside a quoted override.
UserPath = Annotated[Path, AfterValidator(Path.expanduser)]


def name_or_reference(*names: str) -> AfterValidator:
    """For a setting that is one of `names`, or else the user's `module:attribute`."""

    def check(value: str) -> str:
        if value not in names and not re.fullmatch(r"\w+(\.\w+)*:\w+(\.\w+)*", value):
            built_in = f" {suggestion(value, names)}" if names else ""
            raise ValueError(
                f"'{value}' is not of the form module:name, as my_code:thing is for `thing` in "
                f"my_code.py.{built_in}"
            )
        return value

    return AfterValidator(check)


Reference = Annotated[str, name_or_reference()]


class Settings(BaseModel):
    """Base of every group of settings: immutable, and closed to unknown keys."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        """Validate `values`, reporting every bad key at once."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            # A list whose only item is bad would also be called empty.
            holders = {problem["loc"][:-1] for problem in error.errors()}
            problems = (
                _explain(problem, list(dict.fromkeys(cls.dotted_keys())))
                for problem in error.errors()
                if not (problem["type"] == "too_short" and problem["loc"] in holders)
            )
            raise InputError("\n".join(problems)) from None

    @classmethod
    def dotted_keys(cls) -> Iterator[str]:
        for name, field in cls.model_fields.items():
            yield name
            prefix = f"{name}.*" if get_origin(field.annotation) is dict else name
            for group in _groups_in(field.annotation):
                yield from (f"{prefix}.{key}" for key in group.dotted_keys())

    def plain(self) -> dict[str, Any]:
        """The settings as JSON values."""
        return self.model_dump(mode="json")


def _groups_in(annotation: Any) -> Iterator[type[Settings]]:
    if isinstance(annotation, type) and issubclass(annotation, Settings):
        yield annotation
    for part in get_args(annotation):
        yield from _groups_in(part)


def _explain(problem: ErrorDetails, known_keys: list[str]) -> str:
    # Where a group is one of several kinds, the place includes its tag, such as "<sac>".
    parts = list(map(str, problem["loc"]))
    tags = [part for part in parts if part.startswith("<")]
    key = ".".join(part for part in parts if part not in tags)
    if problem["type"] == "extra_forbidden":
        # In `groups.*.count`, the star is for a name of the user's choice.
        known_keys = [each.replace("*", parts[min(1, len(parts) - 1)]) for each in known_keys]
        if tags and key in known_keys:
            remedy = f"Remove it, or add the override ~{key}."
            return f"Setting '{key}' does not apply to {tags[0].strip('<>')}. {remedy}"
        group, _, name = key.rpartition(".")
        misplaced = [known for known in known_keys if known.rpartition(".")[2] == name]
        if misplaced:
            return f"Unknown setting '{key}'. Did you mean {' or '.join(map(repr, misplaced))}?"
        siblings = [known for known in known_keys if known.rpartition(".")[0] == group]
        return f"Unknown setting '{key}'. {suggestion(key, siblings)}"
    if problem["type"] == "missing":
        return f"Setting '{key}' is missing. Give it in the experiment file."
    subject = f"Setting '{key}'" if key else "Settings"
    if problem["type"] == "value_error":
        return f"{subject}: {problem['ctx']['error']}"
    if problem["type"] == "tuple_type":
        return f"{subject} must be a list, in brackets: [{problem['input']}]."
    return f"{subject}: {problem['msg']}, but it is {problem['input']!r}."


def flatten(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings by their dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in values.items():
        if isinstance(value, Mapping):
            flat |= flatten(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def changed_keys(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    """Such as "algo.epochs 2 -> 4"."""
    before, after = flatten(old), flatten(new)
    return [
        f"{key} {before.get(key)} -> {after.get(key)}"
        for key in sorted(before | after)
        if before.get(key) != after.get(key)
    ]
