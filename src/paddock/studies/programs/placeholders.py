"""Fill `{name}` in the words of a command. A word is never split, and no shell sees it."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from paddock.errors import InputError, suggestion

# `{{name}}` stands for the text `{name}`. Other braces, and a shell's `${name}`, mean nothing.
_PLACEHOLDER = re.compile(r"\{(\{[A-Za-z_][\w.]*\})\}|(?<!\$)\{([A-Za-z_][\w.]*)\}")
_MOST_DEPTH = 10


class Template(NamedTuple):
    """One of the user's values, which may hold placeholders of its own."""

    words: str | Sequence[str]


Value = str | Sequence[str] | Template | Callable[[], str | Sequence[str]]


def escape(text: str) -> str:
    return re.sub(r"(?<!\$)\{[A-Za-z_][\w.]*\}", r"{\g<0>}", text)


class Placeholders:
    def __init__(self, known: Mapping[str, Value], used: set[str]) -> None:
        """It adds to `used` the names that it is asked for."""
        self._known, self._used, self._depth = known, used, 0

    def words(self, command: Sequence[str | Sequence[str]]) -> list[str]:
        """A word, or an inner list of them, is repeated for each item of a list that it names."""
        filled = []
        for part in command:
            phrase = [part] if isinstance(part, str) else part
            names = {found[2] for word in phrase for found in _PLACEHOLDER.finditer(word)}
            values = {name: self._look_up(name) for name in names if name}
            lists = {name: each for name, each in values.items() if not isinstance(each, str)}
            if len(lengths := set(map(len, lists.values())) or {1}) > 1:
                raise InputError(f"{part} names lists of different lengths. Part them.")
            for turn in range(*lengths):
                now = values | {name: each[turn] for name, each in lists.items()}
                filled += [_fill(word, now) for word in phrase]
        return filled

    def text(self, template: str) -> str:
        if len(words := self.words([template])) != 1:
            raise InputError(f"'{template}' must give one word, but it gives {len(words)}.")
        return words[0]

    def number(self, template: str) -> int:
        factors = [each.strip() for each in self.text(template).split("*")]
        if not all(re.fullmatch(r"[0-9]{1,9}", each) for each in factors):
            raise InputError(
                f"'{template}' must give a whole number or a product of some, but it gives "
                f"'{' * '.join(factors)}'."
            )
        return math.prod(map(int, factors))

    def _look_up(self, name: str) -> str | Sequence[str]:
        if name not in self._known:
            raise InputError(
                f"there is no placeholder {{{name}}} here. {suggestion(name, self._known)} "
                f"For that very text, write {{{{{name}}}}}."
            )
        self._used.add(name)
        value = self._known[name]
        if not isinstance(value, Template):
            return value() if callable(value) else value
        if self._depth == _MOST_DEPTH:
            raise InputError(f"{{{name}}} names itself, or is nested over {_MOST_DEPTH} deep.")
        self._depth += 1
        is_word = isinstance(value.words, str)
        words = self.words([value.words] if is_word else value.words)
        self._depth -= 1
        return words[0] if is_word and len(words) == 1 else words


def _fill(word: str, values: Mapping[str, object]) -> str:
    return _PLACEHOLDER.sub(lambda found: found[1] or str(values[found[2]]), word)
