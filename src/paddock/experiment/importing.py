"""Turn another project's command line into an experiment file."""

import argparse
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from paddock.experiment.compose import require_repository, to_yaml
from paddock.experiment.errors import InputError
from paddock.experiment.files import atomic_write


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
