"""Errors whose message is all that the user needs to see."""

import difflib
from collections.abc import Iterable


class PaddockError(Exception):
    """A failure with a known cause. Entry points print it without a traceback."""


class InputError(PaddockError, ValueError):
    """A bad setting or file. The message names it and gives the remedy."""


def suggestion(typed: str, choices: Iterable[str]) -> str:
    """A sentence that offers the choice nearest to `typed`, or else all of them."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    if nearest := difflib.get_close_matches(typed.lower(), by_lower_case, n=1, cutoff=0.7):
        return f"Did you mean '{by_lower_case[nearest[0]]}'?"
    return f"Choose from: {', '.join(sorted(by_lower_case.values())) or '(there are none)'}."
