"""Objects named as `module:attribute`, so that settings and messages can refer to code."""

import atexit
import gc
import pkgutil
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
    """For a process's own work. Libraries leave the collector nothing but a second's search.

    So it is kept from them as they load, and again as the process ends.
    """
    atexit.register(gc.freeze)
    gc.disable()
    try:
        return resolve(reference)
    finally:
        gc.freeze()
        gc.enable()
