"""Compose the runs of a sweep with one call of Hydra for each choice of config groups.

Hydra applies an override such as `++seed=1` last, with `OmegaConf.update`, so the same can be done
to a copy of an earlier result. Settings are cached as pickles, which can be hashed, cannot be
changed by a caller, and are quick to copy. They never leave the process.
"""

import contextlib
import functools
import os
import pickle
import re
from pathlib import Path
from typing import Any, cast

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from paddock.config.hydra_call import call_hydra
from paddock.config.hydra_plugins import Reading
from paddock.config.interpolations import is_literal

_MOST_CACHED = 256

_composed: dict[object, tuple[bytes, Reading]] = {}
_parser = functools.cache(OverridesParser.create)


def compose_cached(folders: tuple[Path, ...], name: str, arguments: list[str]) -> dict[str, Any]:
    """What `call_hydra` gives: the settings, with their interpolations unresolved."""
    for_hydra, values = _split(folders, arguments)
    # Whatever goes wrong, Hydra is left to meet it again and to word the error.
    with contextlib.suppress(HydraException, OmegaConfBaseException, ValueError):
        return pickle.loads(functools.reduce(_update, values, _compose(folders, name, for_hydra)))
    return call_hydra(folders, name, arguments)[0]


def _split(folders: tuple[Path, ...], arguments: list[str]) -> tuple[list[str], list[str]]:
    """The overrides that need Hydra, and the plain values that can be set afterwards."""
    for_hydra: list[str] = []
    values: list[str] = []
    for argument in arguments:
        key = argument.partition("=")[0].lstrip("+")
        is_group = any(os.path.isdir(folder / key) for folder in folders)  # noqa: PTH112
        if (not is_group or "={" in argument) and re.match(
            r"\+\+(?!hydra\b)\w+(\.\w+)*=", argument
        ):
            values.append(argument)
        elif is_group and re.fullmatch(r"\w+=[\w.-]+", argument):
            for_hydra.append(argument)  # A choice takes effect before any value does.
        else:
            for_hydra += [*values, argument]  # As in `a=1 ~a`, the order matters.
            values = []
    return for_hydra, values


def _compose(folders: tuple[Path, ...], name: str, arguments: list[str]) -> bytes:
    # In Hydra 1.3, `defaults` may choose a file with ${oc.env:NAME}.
    key = folders, name, tuple(arguments), tuple(os.environ.items())
    cached = _composed.get(key)
    if not (cached and cached[1].is_current()):
        if len(_composed) >= _MOST_CACHED:
            _composed.clear()
        settings, reading = call_hydra(folders, name, arguments)
        cached = _composed[key] = pickle.dumps(settings), reading
    return cached[0]


@functools.lru_cache(_MOST_CACHED)
def _update(pickled: bytes, argument: str) -> bytes:
    override = _parser().parse_override(argument)
    if override.is_sweep_override():
        raise ValueError(argument)
    settings, key, value = pickle.loads(pickled), override.key_or_group, override.value()
    # OmegaConf is slow, so it gets only the section that changes, unless that refers to others.
    top = key.partition(".")[0]
    section = {top: settings[top]} if top in settings else {}
    config = OmegaConf.create(section if is_literal([section, value]) else settings)
    OmegaConf.update(config, key, value, merge=True, force_add=True)
    return pickle.dumps(settings | cast(dict, OmegaConf.to_container(config)))
