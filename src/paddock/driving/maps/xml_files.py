"""Read large XML files, plain or gzipped, one top-level element at a time."""

import gzip
import math
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse

from paddock.experiment.errors import InputError

MAX_BYTES = 2**30
MAX_DEPTH = 64
MAX_ELEMENTS_PER_CHILD = 1_000_000
MAX_MAGNITUDE = 1e30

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
        raise InputError(
            f"{path} is truncated or damaged ({error}). Copy or export it again. "
            "A file is read as gzip if, and only if, its name ends in .gz."
        ) from None
    except DefusedXmlException:
        raise InputError(f"{path} declares XML entities. Remove its DOCTYPE.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, LookupError) as error:
        raise InputError(f"{path}: {error}") from None


def _children(path: Path, root_tag: str) -> Iterator[Element]:
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
        file.seek(MAX_BYTES)
        if file.read(1):
            raise ValueError(f"it holds more than {MAX_BYTES >> 30} GiB of XML. Split it.")
        file.seek(0)
        depth = elements = 0
        for event, element in iterparse(file, ("start", "end")):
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
