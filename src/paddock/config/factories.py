"""Objects named as `module:attribute`, so that settings and messages can refer to code."""

import atexit
import gc
import importlib.util
import pkgutil
from pathlib import Path
from types import ModuleType
from typing import Any

from paddock.config.user_modules import make_users_code_importable
from paddock.errors import InputError


def resolve(reference: str) -> Any:
    make_users_code_importable()
    try:
        return pkgutil.resolve_name(reference)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"Cannot load '{reference}' as module:factory: {error}.") from error


def resolve_main(reference: str) -> Any:
    """A process's own work: a `module:function`, or the `main` of a script.

    Garbage collection is paused while importing and exiting: it frees nothing and costs a second.
    """
    atexit.register(gc.freeze)
    gc.disable()
    try:
        return _load_script(reference).main if reference.endswith(".py") else resolve(reference)
    finally:
        gc.freeze()
        gc.enable()


def _load_script(path: str) -> ModuleType:
    make_users_code_importable()
    spec = importlib.util.spec_from_file_location(Path(path).stem, path)
    assert spec and spec.loader
    spec.loader.exec_module(script := importlib.util.module_from_spec(spec))
    return script
