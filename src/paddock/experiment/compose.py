"""From an experiment's name and overrides to one nested dictionary, through Hydra."""

import re
import warnings
from pathlib import Path
from typing import Any, cast

import hydra
import yaml
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from paddock.experiment.errors import InputError, suggestion
from paddock.experiment.settings import ExperimentSettings, SiteSettings

# An override ends at white space, unless that is inside quotes, brackets or braces.
_OVERRIDE = re.compile(r"""(?:"[^"]*"|'[^']*'|\[[^\]]*\]|\{[^}]*\}|\S)+""")


def compose(config_folder: Path, name: str, overrides: str = "") -> dict[str, Any]:
    """Compose `experiment/NAME.yaml`, with `overrides` such as "seed=1 algo.epochs=2"."""
    require_experiment(name, config_folder)
    return _compose(config_folder.resolve(), "experiment", name, overrides)


def site_alone(overrides: str = "", config_folder: Path = Path("config")) -> SiteSettings:
    """For a command that names no experiment. Outside a repository, it has the defaults."""
    name, changes = "local", []
    for override in _OVERRIDE.findall(overrides):
        if override.startswith("site="):
            name = override.removeprefix("site=")
        elif override.startswith("site."):
            changes.append(override.removeprefix("site."))
        else:
            raise InputError(f"Override '{override}' is not the site's. Name an experiment too.")
    if not (overrides or (config_folder / "site" / "local.yaml").is_file()):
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
    if not (experiments / f"{name}.yaml").is_file():
        names = [path.stem for path in experiments.glob("*.yaml")]
        raise InputError(f"There is no config/experiment/{name}.yaml. {suggestion(name, names)}")


def _compose(config_folder: Path, group: str, name: str, overrides: str) -> dict[str, Any]:
    groups = {path.name for path in config_folder.iterdir() if path.is_dir()}
    arguments = [_for_hydra(override, groups) for override in _OVERRIDE.findall(overrides)]
    arguments += _names_chosen(config_folder, arguments)
    # The experiment file is the primary config, so it needs no `@package` line, and it can
    # list another experiment under `defaults`. The groups are found through the search path.
    arguments.append(f"hydra.searchpath=['file://{config_folder}']")
    try:
        with hydra.initialize_config_dir(str(config_folder / group), version_base="1.3"):
            with warnings.catch_warnings():
                # Without `_self_` the file's own keys win, which is what everyone expects.
                warnings.filterwarnings("ignore", ".*Defaults list is missing `_self_`")
                composed = hydra.compose(name, arguments)
            return cast(dict[str, Any], OmegaConf.to_container(composed, resolve=True))
    except OverrideParseException as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"Cannot read the override '{error.override}': {cause}") from None
    except MissingConfigException as error:
        cause = str(error).partition("Config search path")[0].strip()
        raise InputError(cause) from None
    except (HydraException, OmegaConfBaseException, yaml.YAMLError, ValueError) as error:
        cause = f"{error}\n{error.__cause__ or ''}".strip()
        raise InputError(f"Cannot read config/{group}/{name}.yaml: {cause}") from None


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
    return OmegaConf.to_yaml(_literal(settings))


def _literal(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _literal(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_literal, value))
    # Backslashes are special only before an interpolation.
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", value) if isinstance(value, str) else value
