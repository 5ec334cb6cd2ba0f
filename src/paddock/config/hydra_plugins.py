"""Plugins through which Hydra reads files as paddock does, and within limits.

Hydra's own reader takes only UTF-8, has no limits, and does not say which file is bad.
"""

import contextlib
import os
import re
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import TypeVar

from hydra.core.config_search_path import ConfigSearchPath, SearchPathQuery
from hydra.core.object_type import ObjectType
from hydra.core.plugins import Plugins
from hydra.plugins.config_source import ConfigResult, ConfigSource
from hydra.plugins.search_path_plugin import SearchPathPlugin
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml.reader import Reader

from paddock.config.user_files import parse_yaml, read_config
from paddock.errors import InputError

_MOST_INTERPOLATIONS_PER_FILE = 500
# Hydra reads a file's header twice for each place that includes it.
_MOST_HEADER_READS = 66

_Answer = TypeVar("_Answer")


class Reading:
    """The folders of one composition, and all that Hydra has found out about them."""

    def __init__(self, folders: tuple[Path, ...]) -> None:
        self.folders = folders
        self._answers: dict[tuple[Callable[[Path], object], Path], object] = {}

    def ask(self, question: Callable[[Path], _Answer], path: Path) -> _Answer:
        self._answers[question, path] = answer = question(path)
        return answer

    def is_current(self) -> bool:
        """Contents are compared, as a quick edit can leave a file's size and time as they were."""
        return all(question(path) == answer for (question, path), answer in self._answers.items())


# Hydra makes and copies the plugins itself, so they cannot be handed this.
_reading: ContextVar[Reading] = ContextVar("reading")


@contextlib.contextmanager
def reading_from(folders: tuple[Path, ...]) -> Iterator[Reading]:
    """Plugins cannot be unregistered, so these do nothing outside this block."""
    Plugins.instance().register(_CheckedFiles)
    Plugins.instance().register(_CheckedFolders)
    token = _reading.set(reading := Reading(folders))
    try:
        yield reading
    finally:
        _reading.reset(token)


class _CheckedFolders(SearchPathPlugin):
    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        if reading := _reading.get(None):
            for folder in reading.folders:
                path = f"{_CheckedFiles.scheme()}://{folder}"
                search_path.prepend("paddock", path, SearchPathQuery(provider="main"))


class _CheckedFiles(ConfigSource):
    @staticmethod
    def scheme() -> str:
        return "paddock"

    def available(self) -> bool:
        return self.is_group("")

    def is_group(self, config_path: str) -> bool:
        return _reading.get().ask(os.path.isdir, Path(self.path, config_path))

    def is_config(self, config_path: str) -> bool:
        return _reading.get().ask(os.path.isfile, self._file(config_path))

    def load_config(self, config_path: str) -> ConfigResult:
        path = self._file(config_path)
        values = parse_yaml(content := _reading.get().ask(read_config, path), path)
        is_listed = isinstance(values, list) and path.parent.name not in ("experiment", "site")
        if not (values is None or isinstance(values, dict) or is_listed):
            raise InputError(f"{path} must hold `key: value` lines, with a space after the colon.")
        if str(values).count("${") > _MOST_INTERPOLATIONS_PER_FILE:
            limit = _MOST_INTERPOLATIONS_PER_FILE
            raise InputError(f"{path} has more than {limit} interpolations. Write values out.")
        try:
            header = _CountedHeader(config_path, _package_of(content))
            config = OmegaConf.create({} if values is None else values)
        except (OmegaConfBaseException, ValueError) as error:
            raise InputError(f"Cannot read {path}: {error}") from None
        return ConfigResult(self.provider, self.full_path(), config, header)

    def list(self, config_path: str, results_filter: ObjectType | None) -> list[str]:
        found = {
            (path.name, ObjectType.GROUP) if path.is_dir() else (path.stem, ObjectType.CONFIG)
            for path in Path(self.path, config_path).iterdir()
            if path.is_dir() or path.suffix == ".yaml"
        }
        return sorted({name for name, kind in found if results_filter in (None, kind)})

    def _file(self, config_path: str) -> Path:
        return Path(self.path, f"{config_path.removesuffix('.yaml')}.yaml")


def _package_of(content: bytes) -> str | None:
    """Of a line such as `# @package _global_`, among the `# @` lines that open the file."""
    header = {}
    for line in filter(str.strip, Reader(content).prefix(512).strip("\ufeff\0").splitlines()):
        if not (found := re.match(r"\s*#\s*@(.*)", line)):
            break
        if len(words := found[1].split()) != 2:
            raise ValueError(f"'{line.strip()}' is not of the form `# @package NAME`.")
        header[words[0]] = words[1]
    return header.get("package")


class _CountedHeader(dict[str, str | None]):
    """Hydra follows `defaults` for as long as they go on.

    It loads each file only once, so reads of the header are all that a plugin can count.
    """

    def __init__(self, config_path: str, package: str | None) -> None:
        super().__init__(package=package)
        self._config_path, self._reads = config_path, 0

    def __getitem__(self, key: str) -> str | None:
        self._reads += 1
        if self._reads > _MOST_HEADER_READS:
            raise ValueError(
                f"`defaults` include {self._config_path}.yaml over and over. No file may list "
                "itself, or one that lists it."
            )
        return super().__getitem__(key)
