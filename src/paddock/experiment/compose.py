"""From an experiment's name and overrides to one nested dictionary, through Hydra."""

import re
import warnings
from collections import Counter
from pathlib import Path
from typing import Any, cast

from hydra import version
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.config_repository import CachingConfigRepository, IConfigRepository
from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra._internal.hydra import Hydra
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.plugins import Plugins
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from hydra.plugins.config_source import ConfigResult
from hydra.types import RunMode
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml.reader import Reader

from paddock.experiment.errors import InputError, suggestion
from paddock.experiment.settings import ExperimentSettings, SiteSettings
from paddock.experiment.user_files import (
    LOOKALIKE,
    MOST_LEVELS,
    MOST_VALUES,
    dump_yaml,
    misnamed,
    parse_yaml,
    read_config,
    values_in,
)

# A quoted text, an escaped character, or any other.
_PIECE = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\\\S|.""", re.DOTALL)
# The key in ${a.b}, ${..a[0]} or ${oc.select:a.b,null}.
_REFERENCE = re.compile(r"\$\{\s*(?:[\w.]+:\s*['\"]?)?(\.*)([\w.\[\]-]*)")
_MOST_INTERPOLATIONS_PER_FILE = 500
# Hydra loads a file three times for each place that includes it.
_MOST_LOADS_PER_FILE = 100

_Key = tuple[str, ...]


def compose(config_folder: Path, name: str, overrides: str = "") -> dict[str, Any]:
    """Compose `experiment/NAME.yaml`, with `overrides` such as "seed=1 algo.epochs=2"."""
    require_experiment(name, config_folder)
    if not (composed := _compose(config_folder.resolve(), "experiment", name, overrides)):
        raise InputError(
            f"config/experiment/{name}.yaml is empty. Start it with a line such as "
            "`defaults: [PPO_000]`."
        )
    return composed


def site_alone(overrides: str = "", config_folder: Path = Path("config")) -> SiteSettings:
    """For a command that names no experiment. Outside a repository, it has the defaults."""
    name, changes = "local", []
    for override in split_overrides(overrides):
        if override.startswith("site="):
            name = override.removeprefix("site=")
        elif override.startswith("site."):
            changes.append(override.removeprefix("site."))
        else:
            raise InputError(f"Override '{override}' is not the site's. Name an experiment too.")
    local = config_folder / "site" / "local.yaml"
    if not (overrides or local.is_file() or misnamed(local)):
        return SiteSettings()
    require_repository(config_folder)
    composed = _compose(config_folder.resolve(), "site", name, " ".join(changes))
    return ExperimentSettings.parse({"study": "", "site": composed}).site


def require_repository(config_folder: Path = Path("config")) -> None:
    if not (config_folder / "experiment").is_dir():
        raise InputError(
            f"{Path.cwd()} has no config/experiment/. Work at the root of an experiment "
            "repository, or make one with `paddock init`."
        )


def require_experiment(name: str, config_folder: Path = Path("config")) -> None:
    require_repository(config_folder)
    experiments = config_folder / "experiment"
    if not (wanted := experiments / f"{name}.yaml").is_file():
        names = [path.stem for path in experiments.glob("*.yaml")]
        remedy = misnamed(wanted) or suggestion(name, names)
        raise InputError(f"There is no config/experiment/{name}.yaml. {remedy}")


def split_overrides(overrides: str) -> list[str]:
    """An override ends at white space, unless that is inside quotes, brackets or braces."""
    words, level = [""], 0
    for piece in _PIECE.findall(overrides):
        level = max(level + (piece in "[{") - (piece in "]}"), 0)
        if level > MOST_LEVELS:
            raise InputError(f"Override '{words[-1]}...' is nested over {MOST_LEVELS} levels deep.")
        if piece.isspace() and not level:
            words.append("")
        else:
            words[-1] += piece
    return list(filter(None, words))


def _compose(config_folder: Path, group: str, name: str, overrides: str) -> dict[str, Any]:
    groups = {path.name for path in config_folder.iterdir() if path.is_dir()}
    arguments = [_for_hydra(override, groups) for override in split_overrides(overrides)]
    arguments += _names_chosen(config_folder, arguments)
    # The experiment file is the primary config, so it needs no `@package` line, and it can
    # list another experiment under `defaults`. The groups are found through the search path.
    folders = config_folder / group, config_folder
    hydra = _hydra(*folders)
    try:
        with warnings.catch_warnings():
            # Without `_self_` the file's own keys win, which is what everyone expects.
            warnings.filterwarnings("ignore", ".*Defaults list is missing `_self_`")
            composed = hydra.compose_config(name, arguments, RunMode.RUN, from_shell=False)
        OmegaConf.set_struct(composed, False)
        del composed["hydra"]
        _require_bounded_interpolations(OmegaConf.to_container(composed))
        resolved = OmegaConf.to_container(composed, resolve=True, throw_on_missing=True)
        return cast(dict[str, Any], resolved)
    except InputError:
        raise
    except OverrideParseException as error:
        cause, typed = str(error).partition("\n")[0], error.override.removeprefix("++")
        if any(map(LOOKALIKE.search, typed)):
            cause = "it has curly quotes"
        raise InputError(
            f"Cannot read the override '{typed}': {cause}. Put text in straight quotes: key='a b'"
        ) from None
    except MissingConfigException as error:
        cause = str(error).partition("Config search path")[0].strip()
        remedies = (misnamed(folder / f"{error.missing_cfg_file}.yaml") for folder in folders)
        raise InputError(f"{cause}\n{''.join(remedies)}".strip()) from None
    except RecursionError:
        cause = "its `defaults` or interpolations are nested too deeply. Flatten them."
    # Hydra checks the form of `defaults` with assertions too.
    except (HydraException, OmegaConfBaseException, ValueError, AssertionError) as error:
        cause = f"{error}\n{error.__cause__ or ''}".strip() or "its `defaults` are malformed."
        if found := re.match(r"Ambiguous value for argument '\+*(.*)'", cause):
            raise InputError(
                f"Override '{found[1]}' has a comma. Write a number as 1000.5, a list as [a,b], "
                "and text in quotes."
            ) from None
    raise InputError(f"Cannot read config/{group}/{name}.yaml: {cause}")


def _hydra(primary_folder: Path, groups_folder: Path) -> Hydra:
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


def _require_bounded_interpolations(unresolved: Any) -> None:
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


def _names_chosen(config_folder: Path, arguments: list[str]) -> list[str]:
    """A file's own `algo: {name: ppo}` would otherwise win over the override `algo=sac`."""
    choices = (each.partition("=") for each in arguments)
    return [
        f"++{group}.name={name}"
        for group, _, name in choices
        if group in ("algo", "strategy") and (config_folder / group / f"{name}.yaml").is_file()
    ]


def _for_hydra(override: str, groups: set[str]) -> str:
    key, equals, value = override.partition("=")
    if re.fullmatch(r"[~\w./-]*", value) and ("~" in value or not value.isascii()):
        override = f"{key}='{value}'"  # Hydra takes such a path only in quotes.
    if override.startswith(("+", "~")) or (equals and key in groups):
        return override
    if not (key and equals):
        raise InputError(f"Override '{override}' is not of the form key=value, without spaces.")
    # Defaults live in the typed models, so Hydra need not know the key. The models check it.
    return f"++{override}"


def to_yaml(settings: dict[str, Any]) -> str:
    """The text of an experiment file that Hydra will take to the letter."""
    return dump_yaml(_literal(settings))


def _literal(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _literal(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_literal, value))
    # Backslashes are special only before an interpolation.
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", value) if isinstance(value, str) else value
