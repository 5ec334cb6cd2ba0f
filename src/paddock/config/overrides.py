"""Overrides such as "seed=1 algo.epochs=2", as people type them and as Hydra takes them."""

import functools
import json
import re
from typing import Any

from paddock.config.user_files import MOST_LEVELS
from paddock.errors import InputError

# A quoted text, an escaped character, or any other.
_PIECE = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\\\S|.""", re.DOTALL)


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


def site_overrides(overrides: str) -> list[str]:
    return [each for each in split_overrides(overrides) if re.match(r"[+~]*site[.=]", each)]


def for_hydra(override: str, groups: set[str]) -> str:
    key, equals, value = override.partition("=")
    if re.fullmatch(r"[~\w./-]*", value) and ("~" in value or not value.isascii()):
        override = f"{key}='{value}'"  # Hydra takes such a path only in quotes.
    if override.startswith(("+", "~")) or (equals and key in groups and not value.startswith("{")):
        return override
    if not (key and equals):
        raise InputError(f"Override '{override}' is not of the form key=value, without spaces.")
    # Defaults live in the typed models, so Hydra need not know the key. The models check it.
    return f"++{override}"


def as_typed(value: Any, *, interpolates: bool = False) -> str:
    """What follows the `=` of an override that sets `value`."""
    typed = functools.partial(as_typed, interpolates=interpolates)
    if isinstance(value, list | tuple):
        return f"[{','.join(map(typed, value))}]"
    if isinstance(value, dict):
        return f"{{{','.join(f'{key}:{typed(each)}' for key, each in value.items())}}}"
    if not isinstance(value, str):
        return repr(value) if isinstance(value, float) else json.dumps(value)
    # A group's choice, as in algo=sac, goes without quotes.
    is_word = re.fullmatch(r"[A-Za-z]\w*", value, re.ASCII)
    if is_word and value.lower() not in ("true", "false", "null", "inf", "nan"):
        return value
    # Backslashes are special only before a quote, and the closing one counts.
    text = value if interpolates else literal(value)
    escaped = re.sub(r'(\\*)("|\Z)', lambda m: m[1] * 2 + '\\"' * bool(m[2]), text)
    return f'"{escaped}"'


def literal(text: str) -> str:
    """With no interpolation. Backslashes are special only before one."""
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", text)
