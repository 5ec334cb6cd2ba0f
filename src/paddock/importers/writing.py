"""Turn another project's command line into an experiment file."""

import argparse
import contextlib
import re
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from pydantic import TypeAdapter, ValidationError

from paddock.config.compose import require_repository, to_yaml
from paddock.config.user_files import LOOKALIKE
from paddock.config.validation import require_no_switch_as_number
from paddock.errors import InputError
from paddock.files import atomic_write


class Remark(NamedTuple):
    flag: str
    is_honoured: bool
    """If not, it is not needed."""
    told: str
    """What it became, or why it is not needed."""


@dataclass
class Translation:
    base: str
    """The experiment whose settings it starts from."""
    settings: dict[str, Any] = field(default_factory=dict)
    choices: dict[str, str] = field(default_factory=dict)
    """By config group, the file to take in place of the base's."""
    remarks: list[Remark] = field(default_factory=list)
    write_model: Callable[[Path], None] | None = None
    """For an experiment that scores a converted model, which goes to `models/NAME.pth`."""

    def honour(self, flag: str, settings: dict[str, Any], told: str = "") -> None:
        """`settings` are by dotted key."""
        for key, value in settings.items():
            *groups, last = key.split(".")
            place = self.settings
            for group in groups:
                place = place.setdefault(group, {})
            place[last] = value
        changes = ", ".join(f"{key}={value}" for key, value in settings.items())
        self.remarks.append(Remark(flag, True, told or changes))

    def drop(self, flag: str, reason: str) -> None:
        self.remarks.append(Remark(flag, False, reason))


class FlagParser(argparse.ArgumentParser):
    def __init__(self, script: str) -> None:
        super().__init__(script, add_help=False, allow_abbrev=False)

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        for word in args:
            if LOOKALIKE.search(word) or word.startswith(("\u2013", "\u2014", "\u2212")):
                self.error(
                    f"{word!r} has a long dash, a curly quote or a non-breaking space, as text "
                    "copied from a document does. Retype it"
                )
        return super().parse_known_args(args, namespace)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{self.prog}: {message}.")


def require_mapping(content: Any, path: Path) -> dict[str, Any]:
    if not isinstance(content, dict):
        raise InputError(f"{path} holds no `KEY: value` lines. Is it a configuration?")
    return content


@contextlib.contextmanager
def naming(path: Path) -> Iterator[None]:
    """Complaints from the block are about this file."""
    try:
        yield
    except InputError as error:
        raise error if str(path) in str(error) else InputError(f"{path}: {error}") from None


def required(config: Mapping[str, Any], key: str, kind: Any) -> Any:
    if key not in config:
        raise InputError(f"{key} is missing. Give it a value.")
    return typed(kind, key, config[key])


def typed(kind: Any, key: str, value: Any) -> Any:
    try:
        require_no_switch_as_number(kind, value)
        return TypeAdapter(kind, config={"allow_inf_nan": False}).validate_python(value)
    except ValidationError as error:
        raise InputError(f"{key}: {error.errors()[0]['msg']}, but it is {value!r}.") from None
    except ValueError as error:
        raise InputError(f"{key}: {error}") from None


def write_experiment(
    name: str, translation: Translation, command: Sequence[str], *, overwrite: bool
) -> Path:
    require_repository()
    if not re.fullmatch(r"\w[\w-]{0,99}", name) or name in ("routes", "towns", translation.base):
        raise InputError(f"'{name}' cannot name this experiment. Use letters, digits, _ and -.")
    path = Path("config", "experiment", f"{name}.yaml")
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists. Choose another --name, or add --overwrite.")
    if translation.write_model:
        if (model := Path("models", f"{name}.pth")).exists() and not overwrite:
            raise InputError(f"{model} exists. Choose another --name, or add --overwrite.")
        translation.write_model(model)
        translation.honour("--model", {"evaluation.model": str(model)})
    choices = [{f"override {group}": each} for group, each in translation.choices.items()]
    content = {"defaults": [translation.base, "_self_", *choices], **translation.settings}
    origin = re.sub(r"[^ -~]", "?", shlex.join(command))
    with atomic_write(path) as file:
        file.write(f"# Imported from: {origin}\n{to_yaml(content)}".encode())
    return path
