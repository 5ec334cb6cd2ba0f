"""Objects named as `module:attribute`, so that settings and messages can refer to code."""

import pkgutil
from typing import Any

from paddock.experiment.errors import InputError


def resolve(reference: str) -> Any:
    try:
        return pkgutil.resolve_name(reference)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"Cannot load '{reference}' as module:factory: {error}.") from error
