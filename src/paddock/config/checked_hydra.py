"""Hydra, reading its files as paddock does, and within limits.

Its public interface has no place for that, so this module rests on the insides of version 1.3.
"""

import re
from collections import Counter
from pathlib import Path
from typing import Any

from hydra import version
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.config_repository import CachingConfigRepository, IConfigRepository
from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra._internal.hydra import Hydra
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.plugins import Plugins
from hydra.plugins.config_source import ConfigResult
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml.reader import Reader

from paddock.config.user_files import (
    MOST_VALUES,
    parse_yaml,
    read_config,
    values_in,
)
from paddock.errors import InputError

# The key in ${a.b}, ${..a[0]} or ${oc.select:a.b,null}.
_REFERENCE = re.compile(r"\$\{\s*(?:[\w.]+:\s*['\"]?)?(\.*)([\w.\[\]-]*)")
_MOST_INTERPOLATIONS_PER_FILE = 500
# Hydra loads a file three times for each place that includes it.
_MOST_LOADS_PER_FILE = 100

_Key = tuple[str, ...]


def checked_hydra(primary_folder: Path, groups_folder: Path) -> Hydra:
    """As `hydra.initialize_config_dir` makes it, which cannot be told how to read a file."""
    version.setbase("1.3")
    Plugins.instance().register(_CheckedFiles)
    search_path = create_config_search_path(f"checked://{primary_folder}")
    search_path.append("groups", f"checked://{groups_folder}", SearchPathQuery(provider="main"))
    return Hydra("paddock", _BoundedLoader(search_path))


class _CheckedFiles(FileConfigSource):
    """Hydra's own reader takes only UTF-8, has no limits, and does not say which file is bad."""

    @staticmethod
    def scheme() -> str:
        return "checked"

    def load_config(self, config_path: str) -> ConfigResult:
        path = Path(self.path, self._normalize_file_name(config_path))
        values = parse_yaml(content := read_config(path), path)
        is_listed = isinstance(values, list) and path.parent.name not in ("experiment", "site")
        if not (values is None or isinstance(values, dict) or is_listed):
            raise InputError(f"{path} must hold `key: value` lines, with a space after the colon.")
        if str(values).count("${") > _MOST_INTERPOLATIONS_PER_FILE:
            limit = _MOST_INTERPOLATIONS_PER_FILE
            raise InputError(f"{path} has more than {limit} interpolations. Write values out.")
        try:
            header = self._get_header_dict(Reader(content).prefix(512).strip("\ufeff\0"))
            config = OmegaConf.create({} if values is None else values)
        except (OmegaConfBaseException, ValueError) as error:
            raise InputError(f"Cannot read {path}: {error}") from None
        return ConfigResult(self.provider, self.full_path(), config, header)


class _BoundedLoader(ConfigLoaderImpl):
    def _parse_overrides_and_create_caching_repo(
        self, config_name: str | None, overrides: list[str]
    ) -> tuple[list[Any], CachingConfigRepository]:
        parsed, files = super()._parse_overrides_and_create_caching_repo(config_name, overrides)
        return parsed, _CountedLoads(files)


class _CountedLoads(CachingConfigRepository):
    """Hydra follows `defaults` for as long as they go on."""

    def __init__(self, delegate: IConfigRepository) -> None:
        super().__init__(delegate)
        self._loads: Counter[str] = Counter()

    def load_config(self, config_path: str) -> ConfigResult | None:
        self._loads[config_path] += 1
        if self._loads[config_path] > _MOST_LOADS_PER_FILE:
            raise ValueError(
                f"`defaults` include {config_path}.yaml over and over. No file may list itself, "
                "or one that lists it."
            )
        return super().load_config(config_path)


def require_bounded_interpolations(unresolved: Any) -> None:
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
