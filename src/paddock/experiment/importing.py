"""Turn another project's command line into an experiment file."""

import argparse
import contextlib
import json
import re
import shlex
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

import yaml
from pydantic import TypeAdapter, ValidationError

from paddock.experiment.compose import require_repository, to_yaml
from paddock.experiment.errors import InputError
from paddock.experiment.files import atomic_write

_LARGEST_CONFIG_KB = 256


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

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{self.prog}: {message}.")


class _Loader(yaml.SafeLoader):
    """Refuses what no configuration needs: aliases, which can blow up, and a key given twice."""

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):
            raise yaml.YAMLError("it has an alias (*name). Write the value out.")
        return super().compose_node(parent, index)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = Counter(str(key.value) for key, _ in node.value)
        if twice := [key for key, count in keys.items() if count > 1]:
            raise yaml.YAMLError(f"it has the key {twice[0]} twice. Keep one.")
        return super().construct_mapping(node, deep)


# PyYAML takes 1e4 and 3e-4 for text.
_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?[\d.]*\d\.?[eE][-+]?\d+$"), list("-+.0123456789")
)


def parse_yaml(text: str | bytes, source: object) -> Any:
    try:
        return yaml.load(text, _Loader)
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"Cannot read {source}: {error}") from None
    except RecursionError:
        raise InputError(f"Cannot read {source}: it is nested hundreds of levels deep.") from None


def read_yaml(path: Path) -> dict[str, Any]:
    """Another project's configuration file."""
    return _read_config(path, lambda content: parse_yaml(content, path))


def read_json_config(path: Path) -> dict[str, Any]:
    def parse(content: bytes) -> Any:
        try:
            return json.loads(content, object_pairs_hook=_without_twins)
        except (ValueError, RecursionError) as error:
            raise InputError(f"Cannot read {path}: {error}") from None

    return _read_config(path, parse)


def _without_twins(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if twice := [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]:
        raise ValueError(f"it has the key {twice[0]} twice. Keep one.")
    return dict(pairs)


def _read_config(path: Path, parse: Callable[[bytes], Any]) -> dict[str, Any]:
    if path.stat().st_size > _LARGEST_CONFIG_KB * 1024:
        raise InputError(f"{path} is larger than {_LARGEST_CONFIG_KB} kB. Is it a configuration?")
    if not isinstance(content := parse(path.read_bytes()), dict):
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
        return TypeAdapter(kind, config={"allow_inf_nan": False}).validate_python(value)
    except ValidationError as error:
        raise InputError(f"{key}: {error.errors()[0]['msg']}, but it is {value!r}.") from None


def write_experiment(
    name: str, translation: Translation, command: Sequence[str], *, overwrite: bool
) -> Path:
    require_repository()
    if not re.fullmatch(r"\w[\w-]{0,99}", name) or name in ("routes", "towns", translation.base):
        raise InputError(f"'{name}' cannot name this experiment. Use letters, digits, _ and -.")
    path = Path("config", "experiment", f"{name}.yaml")
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists. Choose another --name, or add --overwrite.")
    choices = [{f"override {group}": each} for group, each in translation.choices.items()]
    content = {"defaults": [translation.base, "_self_", *choices], **translation.settings}
    origin = re.sub(r"[^ -~]", "?", shlex.join(command))
    with atomic_write(path) as file:
        file.write(f"# Imported from: {origin}\n{to_yaml(content)}".encode())
    return path
