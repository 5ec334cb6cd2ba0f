"""Errors whose message is all that the user needs to see."""

import contextlib
import difflib
import errno
from collections.abc import Iterable, Iterator


class PaddockError(Exception):
    """A failure with a known cause. Entry points print it without a traceback."""


class InputError(PaddockError, ValueError):
    """A bad setting or file. The message names it and gives the remedy."""


class Diverged(PaddockError):
    """A network's numbers are no longer finite."""


class Unreadable(InputError):
    """The file is damaged, or is no checkpoint."""


@contextlib.contextmanager
def blaming(place: str) -> Iterator[None]:
    """Put `place` before the message of any bad input in the block."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def is_disk_full(error: Exception) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def explain(error: Exception) -> str:
    if is_disk_full(error):
        return (
            f"There is no room on the disk: {error}. What was saved before is intact. Make room, "
            "perhaps with `paddock clean`, and repeat the command."
        )
    return str(error) if isinstance(error, PaddockError | OSError) else repr(error)


def suggestion(typed: str, choices: Iterable[str]) -> str:
    """A sentence that offers the choice nearest to `typed`, or else all of them."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    if nearest := difflib.get_close_matches(typed.lower(), by_lower_case, n=1, cutoff=0.7):
        return f"Did you mean '{by_lower_case[nearest[0]]}'?"
    return f"Choose from: {', '.join(sorted(by_lower_case.values())) or '(there are none)'}."
