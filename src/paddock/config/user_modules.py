"""Find the user's modules that settings name, without running them."""

import ast
import importlib.util
import sys
from collections.abc import Iterator, Mapping
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

from paddock.errors import InputError


def make_users_code_importable() -> None:
    if (root := str(Path.cwd())) not in sys.path:
        sys.path.insert(0, root)  # First, as it is for processes started with `python -m`.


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
