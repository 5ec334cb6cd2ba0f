"""Read large XML files, plain or gzipped, one top-level element at a time."""

import gzip
import math
import zlib
from collections.abc import Callable, Iterator
from io import BufferedIOBase
from pathlib import Path
from typing import TypeVar
from xml.etree.ElementTree import Element, ParseError
from xml.parsers.expat import errors

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse

from paddock.errors import InputError

MAX_BYTES = 2**30
# Real maps and routes shrink less than 30-fold. A file that is small when unzipped is let through.
MAX_GZIP_RATIO, _ALWAYS_UNZIPPED_BYTES = 100, 2**23
MAX_BYTES_PER_TAG = 2**22
MAX_DEPTH = 64
MAX_CHILDREN = 500_000
MAX_ELEMENTS_PER_CHILD = 1_000_000
MAX_MAGNITUDE = 1e30

_REMEDIES = {
    errors.XML_ERROR_INCORRECT_ENCODING: "Save it as UTF-8.",
    errors.XML_ERROR_MISPLACED_XML_PI: "Remove what comes before <?xml.",
    errors.XML_ERROR_DUPLICATE_ATTRIBUTE: "Keep one of the two.",
    errors.XML_ERROR_INVALID_TOKEN: (
        "Look there for a curly quote, a non-breaking space or a bare &, and save it as UTF-8."
    ),
}

T = TypeVar("T")


def read_children(path: Path, root_tag: str, read: Callable[[Element], T]) -> Iterator[T]:
    """Apply `read` to each child of the root. A `ValueError` from it is blamed on the file."""
    try:
        for child in _children(path, root_tag):
            try:
                yield read(child)
            except ValueError as error:
                raise ValueError(f"{child.tag} {child.get('id', '')}: {error}") from None
    except (ParseError, EOFError, zlib.error, gzip.BadGzipFile) as error:
        remedy = _REMEDIES.get(str(error).partition(": line")[0], "Copy or export it again.")
        raise InputError(
            f"{path} is truncated or damaged ({error}). {remedy} "
            "A file is read as gzip if, and only if, its name ends in .gz."
        ) from None
    except DefusedXmlException:
        raise InputError(f"{path} declares XML entities. Remove its DOCTYPE.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, LookupError) as error:
        raise InputError(f"{path}: {error}") from None


class _Source:
    """The parser reads a tag from its start again for each chunk, so an endless one stalls it."""

    def __init__(self, file: BufferedIOBase) -> None:
        self._file, self.bytes_since_tag = file, 0

    def read(self, size: int = 2**14, /) -> bytes:
        if self.bytes_since_tag > MAX_BYTES_PER_TAG:
            raise ValueError(
                f"it has a tag, text or comment of more than {MAX_BYTES_PER_TAG >> 20} MiB. "
                "Remove that."
            )
        self.bytes_since_tag += size
        return self._file.read(size)


def _require_bounded_size(file: BufferedIOBase, stored_bytes: int) -> None:
    limit_bytes = min(max(MAX_GZIP_RATIO * stored_bytes, _ALWAYS_UNZIPPED_BYTES), MAX_BYTES)
    file.seek(limit_bytes)
    if file.read(1):
        if limit_bytes == MAX_BYTES:
            raise ValueError(f"it holds more than {MAX_BYTES >> 30} GiB of XML. Split it.")
        raise ValueError(
            f"it unzips to more than {MAX_GZIP_RATIO} times its size. If that is right, unzip it."
        )
    file.seek(0)


def _children(path: Path, root_tag: str) -> Iterator[Element]:
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
        _require_bounded_size(file, path.stat().st_size)
        source = _Source(file)
        depth = elements = children = 0
        for event, element in iterparse(source, ("start", "end")):
            source.bytes_since_tag = 0
            if event == "start":
                element.tag = element.tag.rpartition("}")[2]  # Newer exports use a namespace.
                depth, elements = depth + 1, elements + 1
                if depth == 1 and (root := element).tag != root_tag:
                    raise ValueError(f"its root is <{root.tag}>, but <{root_tag}> was expected.")
                if depth > MAX_DEPTH or elements > MAX_ELEMENTS_PER_CHILD:
                    raise ValueError(
                        f"an element is nested deeper than {MAX_DEPTH} levels, or has more "
                        f"than {MAX_ELEMENTS_PER_CHILD:,} descendants."
                    )
            elif (depth := depth - 1) == 1:
                if (children := children + 1) > MAX_CHILDREN:
                    raise ValueError(f"its root has more than {MAX_CHILDREN:,} children. Split it.")
                yield element
                root.clear()
                elements = 0


def text(element: Element, name: str) -> str:
    if (value := element.get(name)) is None:
        raise ValueError(f"<{element.tag}> lacks the attribute '{name}'.")
    return value.strip()


def number(element: Element, name: str, default: float | None = None) -> float:
    if default is not None and name not in element.attrib:
        return default
    written = text(element, name)
    try:
        value = float(written)
    except ValueError:
        value = math.nan
    if not abs(value) < MAX_MAGNITUDE:
        raise ValueError(f'<{element.tag}> has {name}="{written}". Write a number, such as 1.5.')
    return value
