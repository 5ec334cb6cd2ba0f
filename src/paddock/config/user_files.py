"""Read the YAML and JSON that people write: within limits, and refusing what would be misread."""

import json
import re
from collections import Counter
from pathlib import Path
from typing import IO, Any

import yaml
from yaml.reader import ReaderError

from paddock.errors import InputError

LARGEST_CONFIG_KB = 256
MOST_VALUES, MOST_LEVELS = 10_000, 32
# What word processors and web pages put in place of quotes and spaces.
LOOKALIKE = re.compile("^[\u2018-\u201e]|[\u00a0\u2007\u200b\u202f\ufeff]")
_TAG = "tag:yaml.org,2002:"
_OF_PROGRAMS = ("groups", "values")


def read_yaml(path: Path) -> Any:
    """Whatever the file holds. That is None if it is empty."""
    return parse_yaml(read_config(path), path)


def read_json_config(path: Path) -> Any:
    content = read_config(path)
    try:
        return parse_json(content)
    except ValueError as error:
        raise InputError(f"Cannot read {path}: {error}. Mend it there.") from None


def read_config(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return read_at_most(file, LARGEST_CONFIG_KB)
    except OSError as error:
        remedy = misnamed(path) or "Check the path."
        raise InputError(f"Cannot read {path}: {error.strerror}. {remedy}") from None
    except ValueError as error:
        raise InputError(f"Cannot read {path}: {error}. Is it a configuration?") from None


def read_at_most(file: IO[bytes], limit_kb: int) -> bytes:
    content = file.read(limit_kb * 1024 + 1)
    if len(content) > limit_kb * 1024:
        raise ValueError(f"it is larger than {limit_kb:,} kB")
    return content


def misnamed(path: Path) -> str:
    """The remedy if `path` is missing for an editor's choice of extension, or else nothing."""
    extensions = path.suffix.upper(), f"{path.suffix}.txt", *[".yml"] * (path.suffix == ".yaml")
    for other in (path.parent / f"{path.stem}{extension}" for extension in extensions):
        if other != path and other.is_file():
            return f"Rename {other.name} to {path.name}."
    return ""


def parse_json(content: bytes) -> Any:
    """Raises `ValueError` with the cause."""
    try:
        return json.loads(content, object_pairs_hook=_without_twins)
    except UnicodeDecodeError:
        raise ValueError("it is not saved as UTF-8") from None
    except RecursionError:
        raise ValueError("it is nested hundreds of levels deep") from None


def _without_twins(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(mapping := dict(pairs)) < len(pairs):
        [(twin, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"it has the key {twin} twice")
    return mapping


def parse_yaml(content: str | bytes, source: object) -> Any:
    try:
        return yaml.load(content, _Loader)
    except ReaderError as error:
        cause = f"it is not text, at position {error.position}. Save it as UTF-8."
    except yaml.MarkedYAMLError as error:
        cause = _explain(error)
    raise InputError(f"Cannot read {source}: {cause}")


def dump_yaml(value: Any) -> str:
    """Text that `parse_yaml` turns into `value` again."""
    return yaml.dump(value, Dumper=_Dumper, allow_unicode=True, sort_keys=False)


def values_in(text: str) -> int:
    """What a text counts towards `MOST_VALUES`. Else a long one could be repeated for nothing."""
    return 1 + len(text) // 100


class _Refusal(yaml.MarkedYAMLError):
    """Of valid YAML. The problem comes with its remedy."""

    def __init__(self, node: yaml.Node | yaml.Event, problem: str) -> None:
        super().__init__(problem=problem, problem_mark=node.start_mark)  # type: ignore[arg-type]


def _explain(error: yaml.MarkedYAMLError) -> str:
    marks = [mark for mark in (error.context_mark, error.problem_mark) if mark]
    place = " to ".join(dict.fromkeys(f"line {mark.line + 1}" for mark in marks))
    if isinstance(error, _Refusal):
        return f"{place}: {error.problem}"
    cause = ", ".join(filter(None, (error.context, error.problem)))
    shown = "".join(mark.get_snippet() or "" for mark in marks)
    remedy = "Check the indentation, brackets and quotes there."
    if "\t" in shown:
        remedy = "Replace the tabs with spaces."
    elif any(map(LOOKALIKE.search, shown)):
        remedy = "Retype its curly quotes or non-breaking spaces as plain ones."
    return f"{place}: {cause}. {remedy}"


class _Resolver(yaml.resolver.Resolver):
    """As in Hydra, 3e-4 is a number and a date is text."""

    def resolve(self, kind: Any, value: Any, implicit: Any) -> str:
        tag = super().resolve(kind, value, implicit)
        is_plain = kind is yaml.ScalarNode and implicit[0]
        if is_plain and re.fullmatch(r"[-+]?[0-9]+(_[0-9]+)*(\.[0-9_]*)?[eE][-+]?[0-9]+", value):
            return f"{_TAG}float"
        return f"{_TAG}str" if tag == f"{_TAG}timestamp" else tag


class _Loader(yaml.SafeLoader, _Resolver):
    """It counts as it goes, so a bomb is refused before it is built."""

    _values = _level = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        event = self.peek_event()
        self._level += 1
        self._count(event, getattr(event, "value", ""), self._level)
        node: Any = super().compose_node(parent, index)
        if isinstance(event, yaml.AliasEvent):
            self._count_again(event, node, self._level)
        elif isinstance(node, yaml.MappingNode):
            _require_distinct_keys(node)
        elif isinstance(node, yaml.ScalarNode) and not node.style:
            _require_plain_meaning(node)
        self._level -= 1
        return node

    def construct_document(self, node: yaml.Node) -> Any:
        for key, value in node.value if isinstance(node, yaml.MappingNode) else ():
            if key.value in _OF_PROGRAMS and isinstance(value, yaml.MappingNode):
                _keep_as_typed(value)
        return super().construct_document(node)

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        try:
            return super().construct_object(node, deep)
        except (ValueError, LookupError, AttributeError):  # As from `!!int a`.
            kind = node.tag.removeprefix(_TAG)
            raise _Refusal(node, f"the value is no {kind}. Put text in quotes.") from None

    def _count(self, event: yaml.Event, text: str, level: int) -> None:
        self._values += values_in(text)
        if level > MOST_LEVELS:
            raise _Refusal(event, f"it is nested deeper than {MOST_LEVELS} levels. Flatten it.")
        if self._values > MOST_VALUES:
            problem = f"with each alias written out, it has more than {MOST_VALUES:,} values."
            raise _Refusal(event, f"{problem} Shorten it.")

    def _count_again(self, alias: yaml.Event, node: yaml.Node, level: int) -> None:
        if node.end_mark is None:
            raise _Refusal(alias, "an alias is inside the value that it names. Remove it.")
        if isinstance(node, yaml.ScalarNode):
            self._count(alias, node.value, level)
            return
        self._count(alias, "", level)
        for item in node.value:
            for child in item if isinstance(node, yaml.MappingNode) else [item]:
                self._count_again(alias, child, level + 1)


def _keep_as_typed(node: yaml.Node) -> None:
    """A program is to get 3.10 and 1e-3 as they stand, and not 3.1 and 0.001."""
    if not isinstance(node, yaml.ScalarNode):
        for item in node.value:
            _keep_as_typed(item[1] if isinstance(node, yaml.MappingNode) else item)
    elif node.tag == f"{_TAG}float" and re.search(r"[eE]|\.\d+0$|^\.\d|\.$", node.value):
        node.tag = f"{_TAG}str"


def _require_distinct_keys(node: yaml.MappingNode) -> None:
    seen = set()
    for key, _ in node.value:
        if not isinstance(key, yaml.ScalarNode):
            raise _Refusal(key, "a list or mapping stands for a key. Put text in quotes.")
        if key.value in seen:
            raise _Refusal(key, f"it has the key {key.value} twice. Keep one.")
        seen.add(key.value)


def _require_plain_meaning(node: yaml.ScalarNode) -> None:
    text, remedy = node.value, "Write a plain number, or put text in quotes."
    if LOOKALIKE.search(text):
        problem = f"{text!r} has a curly quote or a non-breaking space. Retype it as a plain one"
        raise _Refusal(node, f"{problem}, or put the value in straight quotes to keep it.")
    if node.tag in (f"{_TAG}int", f"{_TAG}float") and ":" in text:
        raise _Refusal(node, f"YAML would read {text} in base 60. {remedy}")
    # Towns go by 01 to 07, which are the same in base 8.
    if node.tag == f"{_TAG}int" and re.fullmatch(r"[-+]?0+[1-7][0-7]+", text.replace("_", "")):
        raise _Refusal(node, f"YAML would read {text} in base 8. {remedy}")


class _Dumper(yaml.SafeDumper, _Resolver):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        # Only between double quotes is U+0085 kept from being folded like a line break.
        needs_quotes = LOOKALIKE.search(data) or "\x85" in data
        return self.represent_scalar(f"{_TAG}str", data, '"' if needs_quotes else None)


_Dumper.add_representer(str, _Dumper.represent_str)
