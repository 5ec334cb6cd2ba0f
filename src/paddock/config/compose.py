"""From an experiment's name and overrides to one nested dictionary, through Hydra."""

import re
from pathlib import Path
from typing import Any

from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf.errors import OmegaConfBaseException

from paddock.config.compose_cache import compose_cached
from paddock.config.hydra_call import CHOICES
from paddock.config.interpolations import resolve
from paddock.config.overrides import as_typed, for_hydra, literal, split_overrides
from paddock.config.settings import ExperimentSettings, SiteSettings
from paddock.config.user_files import LOOKALIKE, dump_yaml, misnamed, read_yaml
from paddock.errors import InputError, suggestion


def compose(config_folder: Path, name: str, overrides: str = "") -> dict[str, Any]:
    """Compose `experiment/NAME.yaml`, with `overrides` such as "seed=1 algo.epochs=2"."""
    return compose_with_choices(config_folder, name, overrides)[0]


def compose_with_choices(
    config_folder: Path, name: str, overrides: str
) -> tuple[dict[str, Any], dict[str, str]]:
    """Also the file that was chosen from each config group, such as {"algo": "ppo"}."""
    require_experiment(name, config_folder)
    composed, choices = _compose(config_folder.resolve(), "experiment", name, overrides)
    if not composed:
        raise InputError(
            f"config/experiment/{name}.yaml is empty. Start it with a line such as "
            "`defaults: [PPO_000]`."
        )
    return composed, choices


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
    composed, _ = _compose(config_folder.resolve(), "site", name, " ".join(changes))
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


def _compose(config_folder: Path, group: str, name: str, overrides: str) -> tuple[Any, Any]:
    groups = {path.name for path in config_folder.iterdir() if path.is_dir()}
    arguments = [for_hydra(override, groups) for override in split_overrides(overrides)]
    arguments = [*_names_chosen(config_folder, arguments), *arguments]
    # The experiment file is the primary config, so it needs no `@package` line, and it can
    # list another experiment under `defaults`. The groups are found through the search path.
    folders = config_folder / group, config_folder
    try:
        choices = (composed := compose_cached(folders, name, arguments)).pop(CHOICES)
        return resolve(_with_runs_values_unresolved(composed)), choices
    except InputError:
        raise
    except OverrideParseException as error:
        # Hydra 1.4 starts with a line that lists all overrides.
        cause = re.sub(r"\AError when parsing index.*\n", "", str(error)).partition("\n")[0]
        typed = error.override.removeprefix("++")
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
    # Hydra checks the form of `defaults` with assertions too. A word as a list's index is a
    # TypeError.
    except (HydraException, OmegaConfBaseException, ValueError, TypeError, AssertionError) as error:
        cause = f"{error}\n{error.__cause__ or ''}".strip() or "its `defaults` are malformed."
        if found := re.match(r"Ambiguous value for argument '\+*(.*)'", cause):
            raise InputError(
                f"Override '{found[1]}' has a comma. Write a number as 1000.5, a list as [a,b], "
                "and text in quotes."
            ) from None
    raise InputError(f"Cannot read config/{group}/{name}.yaml: {cause}")


def _with_runs_values_unresolved(composed: dict[str, Any]) -> dict[str, Any]:
    """A `${seed}` among a sweep's values means each run's own. A whole list is resolved at once."""

    def in_lists(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: in_lists(each) for key, each in value.items()}
        return _literal(value) if isinstance(value, list) else value

    if not isinstance(sweep := composed.get("sweep"), dict):
        return composed
    protect = {"vary": in_lists, "search": in_lists, "arms": _literal, "baseline": _literal}
    return composed | {"sweep": sweep | {k: f(sweep[k]) for k, f in protect.items() if k in sweep}}


def _names_chosen(config_folder: Path, arguments: list[str]) -> list[str]:
    """A file's own `algo: {name: ppo}` would otherwise win over the override `algo=sac`."""
    choices = (each.partition("=") for each in arguments)
    paths = (
        config_folder / e / f"{name}.yaml" for e, _, name in choices if e in ("algo", "strategy")
    )
    files = {path.parent.name: read_yaml(path) for path in paths if path.is_file()}
    return [
        f"++{group}.name={as_typed(given['name'])}"
        for group, given in files.items()
        if isinstance(given, dict) and "name" in given
    ]


def to_yaml(settings: dict[str, Any]) -> str:
    """The text of an experiment file that Hydra will take to the letter."""
    return dump_yaml(_literal(settings))


def _literal(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _literal(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_literal, value))
    return literal(value) if isinstance(value, str) else value
