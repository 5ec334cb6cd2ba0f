"""The user's modules, which are part of a step's input.

They are hashed when it is planned, and the step keeps their text: a process that is restarted
after an edit still runs the code that it began with.
"""

import ast
import functools
import importlib.util
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType
from typing import Any

from paddock.errors import InputError
from paddock.files import read_versioned, write_versioned

_KEPT_FILE, _KEPT_FORMAT = "modules.json", 1
_KEPT_VARIABLE = "PADDOCK_MODULES"


def make_users_code_importable() -> None:
    if (root := str(Path.cwd())) not in sys.path:
        sys.path.insert(0, root)  # First, as it is for processes started with `python -m`.
    if _KeptModules not in sys.meta_path:
        sys.meta_path.insert(0, _KeptModules)


def source_files(references: Mapping[str, str | None]) -> list[Path]:
    """The modules that settings name, with what they import from the repository or their package.

    `references` are by key. A value with no colon names something built in. Nothing is run.
    """
    found: dict[str, Path] = {}
    for key, reference in references.items():
        name = (reference or "").rpartition(":")[0]
        if name and name.partition(".")[0] != "paddock":
            if name.endswith(".py") and not _find(name):
                raise InputError(f"Setting '{key}': leave the .py out of {reference}.")
            if not _find(name):
                raise InputError(
                    f"Setting '{key}': there is no module {name}. Put {name.replace('.', '/')}.py "
                    f"in {Path.cwd()}, or install it."
                )
            _follow(name, name.partition(".")[0], found)
    return [found[name] for name in sorted(found)]


def _find(name: str) -> ModuleSpec | None:
    parent = name.rpartition(".")[0]
    if not parent:
        make_users_code_importable()
        return None if name == "__main__" else importlib.util.find_spec(name)
    package = _find(parent)
    folders = package and package.submodule_search_locations
    # By its last part only, as a nested namespace package would look for its imported parent.
    return PathFinder.find_spec(name.rpartition(".")[2], list(folders)) if folders else None


def _follow(name: str, own_package: str, found: dict[str, Path]) -> None:
    top = name.partition(".")[0]
    is_local = Path(f"{top}.py").is_file() or Path(top).is_dir()
    if not name or name in found or not (top == own_package or is_local):
        return
    spec = _find(name)
    if spec and spec.origin and spec.origin.endswith(".py"):
        path = Path(spec.origin)
        found[name] = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
        package = name if spec.submodule_search_locations else name.rpartition(".")[0]
        for imported in _imports(found[name], package):
            _follow(imported, own_package, found)
    _follow(name.rpartition(".")[0], own_package, found)


def _imports(path: Path, package: str) -> Iterator[str]:
    try:
        for node in ast.walk(ast.parse(path.read_bytes(), path)):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                yield from (f"{base}.{alias.name}" for alias in node.names)
    except (SyntaxError, ImportError) as error:
        raise InputError(f"Cannot read {path}: {error}") from None


def keep_modules(folder: Path, files: Sequence[Path]) -> None:
    if files:
        texts = [(str(path), importlib.util.decode_source(path.read_bytes())) for path in files]
        write_versioned(folder / _KEPT_FILE, _KEPT_FORMAT, {"modules": dict(texts)})


def kept_modules(folder: Path) -> dict[str, str]:
    path = folder / _KEPT_FILE
    return read_versioned(path, _KEPT_FORMAT)["modules"] if path.exists() else {}


def use_kept_modules(folder: Path) -> None:
    """In this process and all that it starts."""
    if (path := folder / _KEPT_FILE).exists():
        os.environ[_KEPT_VARIABLE] = str(path.resolve())


@functools.cache
def _kept_texts(file: str) -> dict[Path, str]:
    texts = read_versioned(Path(file), _KEPT_FORMAT)["modules"]
    return {Path(path).resolve(): text for path, text in texts.items()}


class _KeptModules(SourceFileLoader):
    """A module keeps its `__file__`, so that it still finds the data beside it."""

    @classmethod
    def find_spec(cls, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        file = os.environ.get(_KEPT_VARIABLE)
        spec = PathFinder.find_spec(name, path) if file else None
        if not (file and spec and spec.origin and Path(spec.origin).resolve() in _kept_texts(file)):
            return None
        spec.loader = cls(name, spec.origin)
        return spec

    def get_code(self, fullname: str) -> CodeType:
        text = _kept_texts(os.environ[_KEPT_VARIABLE])[Path(self.path).resolve()]
        return compile(text, self.path, "exec", dont_inherit=True)
