"""One call of `hydra.compose`, which leaves a user's own Hydra as it was."""

import contextlib
import threading
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import hydra
from hydra.core.global_hydra import GlobalHydra
from hydra.core.utils import JobRuntime
from hydra.version import VersionBase
from omegaconf import OmegaConf

from paddock.config.hydra_plugins import Reading, reading_from

# Hydra's own settings are dropped from the result, and loading these takes a third of its time.
_UNUSED = "output launcher sweeper help hydra_help hydra_logging job_logging env"
CHOICES = "hydra"
"""Among the composed settings: the file that was chosen from each config group."""
# A process has one Hydra.
_LOCK = threading.Lock()


def call_hydra(folders: tuple[Path, ...], name: str, arguments: list[str]) -> tuple[Any, Reading]:
    """The settings with their interpolations unresolved, and what they were read from."""
    with _LOCK, _users_hydra_set_aside(), reading_from(folders) as read, warnings.catch_warnings():
        # Without `_self_` the file's own keys win, which is what everyone expects.
        warnings.filterwarnings("ignore", ".*Defaults list is missing `_self_`")
        # Hydra 1.3 needs the parameter, and 1.4 deprecates it.
        warnings.filterwarnings("ignore", r"\s*The version_base parameter is deprecated")
        # The job's name is global too, so it is given the value that it has.
        hydra.initialize_config_dir(str(folders[0]), JobRuntime().get("name"), version_base="1.3")
        arguments = [*arguments, *(f"~hydra/{each}" for each in _UNUSED.split())]
        config = hydra.compose(name, arguments, return_hydra_config=True)
    settings: Any = OmegaConf.to_container(config)
    return settings | {CHOICES: settings["hydra"]["runtime"]["choices"]}, read


@contextlib.contextmanager
def _users_hydra_set_aside() -> Iterator[None]:
    shared, version = GlobalHydra.instance(), VersionBase.instance()
    before = shared.hydra, version.version_base
    shared.clear()
    try:
        yield
    finally:
        shared.hydra, version.version_base = before
