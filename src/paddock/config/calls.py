"""A setting that names the user's function or class, alone or with arguments."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from pydantic import Field, JsonValue, ValidationError, model_serializer, model_validator

from paddock.config.factories import resolve
from paddock.config.validation import Reference, Settings
from paddock.errors import InputError, blaming


class Call(Settings):
    """Written as `module:name`, or as `{name: "module:name", arguments: {...}}`."""

    name: Reference
    arguments: dict[str, JsonValue] = Field(default_factory=dict)

    @model_validator(mode="wrap")
    @classmethod
    def _from_name(cls, value: Any, validate: Any) -> Any:
        if not isinstance(value, str):
            return validate(value)
        try:
            return validate({"name": value})
        except ValidationError as error:  # Its key would end in a `name` that nobody wrote.
            raise error.errors()[0]["ctx"]["error"] from None

    @model_validator(mode="after")
    def _built_ins_take_none(self) -> "Call":
        if self.arguments and ":" not in self.name:
            raise ValueError(f"{self.name} takes no arguments. Remove them, or name your own code.")
        return self

    @model_serializer(mode="wrap")
    def _as_written(self, serialise: Any) -> Any:
        return serialise(self) if self.arguments else self.name

    def bind(self, key: str, leading: int = 0, **offered: Any) -> Callable[..., Any]:
        """The function with its arguments, waiting for `leading` positional ones.

        Of the `offered` keywords, it gets those that it names. `key` is the setting's.
        """
        with blaming(f"Setting '{key}'"):
            function = resolve(self.name)
        try:
            signature = inspect.signature(function)
            wanted = {name: each for name, each in offered.items() if name in signature.parameters}
            signature.bind(*range(leading), **wanted, **self.arguments)
        except TypeError as error:
            raise InputError(
                f"Setting '{key}': cannot call {self.name}: {error}. Check {key}.arguments."
            ) from None
        return functools.partial(function, **wanted, **self.arguments)
