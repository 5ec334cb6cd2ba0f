"""Typed settings, and errors that name the key and the remedy."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import NoneType
from typing import Annotated, Any, Self, get_args, get_origin

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    ValidationError,
    ValidationInfo,
    field_validator,
)
from pydantic_core import ErrorDetails

from paddock.errors import InputError, suggestion


def expand_home(path: Path) -> Path:
    try:
        return path.expanduser()
    except RuntimeError:
        raise InputError(f"{path} names no user's home. For your own, start it with ~/.") from None


# No shell expands the "~" in a YAML file or inside a quoted override.
UserPath = Annotated[Path, AfterValidator(expand_home)]

_REMEDIES = {
    "int_parsing": "Write digits, as in 1000 or 1_000.",
    "float_parsing": "Write digits with a point, as in 1000.5 or 3e-4.",
    "string_type": "Put text in quotes.",
    "invalid_key": "Inside braces a comma ends a value, so write 1,000 as 1000.",
}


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


def require_no_switch_as_number(annotation: Any, value: Any) -> None:
    """Pydantic would take `yes` for 1."""
    if isinstance(value, dict):
        value = list(value.values())
    if bool in map(type, value if isinstance(value, list | tuple) else [value]):
        kinds = set(_kinds_in(annotation))
        if kinds & {int, float} and not kinds & {bool, Any}:
            raise ValueError("it takes numbers, and not yes, no, on, off, true or false.")


def _kinds_in(annotation: Any) -> Iterator[Any]:
    if isinstance(annotation, type):
        yield annotation
    for part in get_args(annotation):
        yield from _kinds_in(part)


class Settings(BaseModel):
    """Base of every group of settings: immutable, and closed to unknown keys."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )

    @field_validator("*", mode="before")
    @classmethod
    def _means_what_it_says(cls, value: Any, info: ValidationInfo) -> Any:
        annotation = cls.model_fields[str(info.field_name)].annotation
        require_no_switch_as_number(annotation, value)
        # A setting called `none` is the word that another program takes for nothing.
        may_be_unset = NoneType in get_args(annotation) and info.field_name != "none"
        if may_be_unset and isinstance(value, str) and value == "None":
            raise ValueError("None is a word in YAML. To leave it unset, write null.")
        return value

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
    return (kind for kind in _kinds_in(annotation) if issubclass(kind, Settings))


def _explain(problem: ErrorDetails, known_keys: list[str]) -> str:
    # Where a group is one of several kinds, the place includes its tag, such as "<sac>".
    parts = list(map(str, problem["loc"]))
    tags = [part for part in parts if part.startswith("<")]
    key = ".".join(part for part in parts if part not in tags)
    if problem["type"] == "extra_forbidden":
        if "." in parts[-1]:
            outer, _, inner = parts[-1].partition(".")
            return f"Setting '{key}' has a dot. In a file, write {outer}: {{{inner}: ...}}."
        known_keys = [_with_users_names(each, parts) for each in known_keys]
        if tags and key in known_keys:
            remedy = f"Remove it, or add the override ~{key}."
            return f"Setting '{key}' does not apply to {tags[0].strip('<>')}. {remedy}"
        group, _, name = key.rpartition(".")
        misplaced = [known for known in known_keys if known.rpartition(".")[2] == name]
        if misplaced and f"{key}s" not in known_keys:
            depth = min(each.count(".") for each in misplaced)
            misplaced = [each for each in misplaced if each.count(".") == depth]
            return f"Unknown setting '{key}'. Did you mean {' or '.join(map(repr, misplaced))}?"
        siblings = [known for known in known_keys if known.rpartition(".")[0] == group]
        for known in siblings:  # As lr is for learning_rate.
            if name == "".join(word[0] for word in known.rpartition(".")[2].split("_")):
                return f"Unknown setting '{key}'. Did you mean '{known}'?"
        return f"Unknown setting '{key}'. {suggestion(key, siblings)}"
    if problem["type"] == "missing":
        return f"Setting '{key}' is missing. Give it in the experiment file."
    subject = f"Setting '{key}'" if key else "Settings"
    if problem["type"] == "value_error":
        return f"{subject}: {problem['ctx']['error']}"
    if problem["type"] == "tuple_type":
        return f"{subject} must be a list, in brackets: [{problem['input']}]."
    if problem["type"] in ("model_type", "dict_type") and problem["input"] is None:
        return f"{subject} is empty. Indent its keys below it, or remove the line."
    if problem["type"] == "model_type":
        return f"{subject} must hold `key: value` lines, but it is {problem['input']!r}."
    remedy = _REMEDIES.get(problem["type"], "")
    return f"{subject}: {problem['msg']}, but it is {problem['input']!r}. {remedy}".strip()


def _with_users_names(key: str, parts: list[str]) -> str:
    """In `groups.*.count`, the star is for a name of the user's choice."""
    own = enumerate(key.split("."))
    return ".".join(parts[min(at, len(parts) - 1)] if each == "*" else each for at, each in own)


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
