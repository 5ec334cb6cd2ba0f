"""Hash the user's files by content, and Python by its syntax."""

import ast
import contextlib
import functools
import os
import time
from collections.abc import Iterator
from pathlib import Path

from paddock.errors import InputError
from paddock.files import atomic_write, hash_file, hash_json
from paddock.store.recorder import is_visible, short_hash

_CACHE = Path(".snakemake/paddock/hashes")
_SMALLEST_CACHED_BYTES = 2**18
# A file's times have a coarse grain, so an edit this soon after the last might not show in them.
_SETTLED_NS = 2 * 10**9
_MOST_LEVELS = 32
_remembered: dict[Path, str] | None = None


@contextlib.contextmanager
def hashing_once() -> Iterator[None]:
    """Within the block each path is looked at once, however many runs of a sweep name it."""
    global _remembered
    outer, _remembered = _remembered, {} if _remembered is None else _remembered
    try:
        yield
    finally:
        _remembered = outer


def hash_content(path: Path) -> str:
    """Of a file, or of a folder's names and files. Hidden files in a folder are left out.

    Large data is read once, and again when its size or time changes.
    """
    if _remembered is None:
        return _hash_unless_cached(path)
    if path not in _remembered:
        _remembered[path] = _hash_unless_cached(path)
    return _remembered[path]


def _hash_unless_cached(path: Path) -> str:
    if not path.is_dir() and path.stat().st_size < _SMALLEST_CACHED_BYTES:
        return hash_file(path)
    stamps = list(_stamps(os.fspath(path), level=0))
    entry, stamp = _CACHE / short_hash(os.fsencode(path.absolute())), hash_json(stamps)
    with contextlib.suppress(OSError, ValueError):
        cached_stamp, digest = entry.read_text().split()
        if cached_stamp == stamp:
            return digest
    is_settled = all(time.time_ns() - changed_ns > _SETTLED_NS for *_, changed_ns in stamps)
    if path.is_dir():
        parts = (Path(each) for each in _entries(os.fspath(path)))
        digest = hash_json([[each.name, _hash_unless_cached(each)] for each in parts])
    else:
        digest = hash_file(path)
    if is_settled:
        with contextlib.suppress(OSError), atomic_write(entry, durable=False) as file:
            file.write(f"{stamp} {digest}".encode())
    return digest


def _entries(folder: str) -> list[str]:
    with os.scandir(folder) as found:
        wanted = (each for each in found if each.is_file() or each.is_dir())
        return sorted(each.path for each in wanted if is_visible(each.name))


def _stamps(path: str, level: int) -> Iterator[tuple[str, int, int, int]]:
    """On plain strings, which are several times quicker than Paths for a million files."""
    if level > _MOST_LEVELS:
        raise InputError(f"{path} is over {_MOST_LEVELS} folders deep. Is a link in it a loop?")
    if os.path.isdir(path):  # noqa: PTH112
        for each in _entries(path):
            yield from _stamps(each, level + 1)
    else:
        status = os.stat(path)  # noqa: PTH116
        yield path, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def does_the_same(earlier: bytes, present: bytes) -> bool:
    """Whether two versions of a module differ only in comments, docstrings, layout or new options.

    A new option of a settings class is no change: whatever reads it has to change as well.
    """
    try:
        (old_code, old_options), (new_code, new_options) = _syntax(earlier), _syntax(present)
    except (SyntaxError, ValueError, RecursionError):
        return False
    return old_code == new_code and old_options <= new_options


@functools.lru_cache(maxsize=1024)
def _syntax(source: bytes) -> tuple[str, frozenset[str]]:
    """A module's code, and apart from it the options that its settings classes declare."""
    tree, options = ast.parse(source), set[str]()
    for node in ast.walk(tree):
        if not isinstance(body := getattr(node, "body", None), list):
            continue
        body[:] = [each for each in body if not _has_no_effect(each)]
        if isinstance(node, ast.ClassDef) and _is_settings(node) and b"paddock" in source:
            options |= {node.name + ast.dump(e) for e in body if isinstance(e, ast.AnnAssign)}
            body[:] = [each for each in body if not isinstance(each, ast.AnnAssign)]
    if options:  # A new option may need a new type.
        tree.body = [each for each in tree.body if not _imports_types(each)]
    return ast.dump(tree), frozenset(options)


def _has_no_effect(statement: ast.stmt) -> bool:
    is_constant = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    return is_constant or isinstance(statement, ast.Pass)


def _is_settings(node: ast.ClassDef) -> bool:
    """A dataclass of the user's with such a name is none: no step's settings hold its values."""
    is_derived = any(ast.unparse(base).endswith("Settings") for base in node.bases)
    return is_derived and not node.decorator_list


def _imports_types(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.ImportFrom) and statement.module in ("typing", "pydantic")
