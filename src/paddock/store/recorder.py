"""Record the code and files that a process really uses, as a compiler writes a depfile.

It also keeps a started step on its code: a module that was edited since loads from the stored copy.

`startup/sitecustomize.py` runs this file in every Python that a step starts. That may be the user's
own, with no paddock in it, so it imports only the standard library and runs on Python 3.8.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import sys
from collections.abc import Iterable
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType
from typing import Any

VARIABLE = "PADDOCK_RECORDER"
FOLDER = "dependencies"
"""In a step's folder. Each process adds a file, since appends from two machines would collide."""
FORMAT = 1
PACKAGE, PACKAGE_PREFIX = Path(__file__).parents[1], "<paddock>/"
ABSENT = "absent"
# These parts of paddock decide what runs where and how it is shown, and cannot change a result.
_CANNOT_CHANGE_RESULTS = (
    *("cli/", "report/", "importers/", "planning/", "runtime/", "store/", "config/", "template/"),
    *("workflow/", "__init__.py", "errors.py", "files.py"),
)
_NOT_THE_USERS = {"site-packages", "dist-packages", "__pycache__"}
_SYSTEMS = {"dev", "etc", "lib", "proc", "run", "sys", "usr", "var"}
# Reading more than this as it is opened could look like a freeze. The job hashes it afterwards.
_LARGEST_HASHED_AT_ONCE = 2**24
_CHANGES_A_FILE = os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_TRUNC
_FILE_EVENTS = {
    "open": "read",
    "os.rename": "write",
    "os.listdir": "list",
    "os.scandir": "list",
    "glob.glob": "glob",
    "pathlib.Path.glob": "glob",
}
_load_as_usual = SourceFileLoader.get_code


def short_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def stamp_of(path: Path) -> str:
    """Stands in for the hash of a large file, until its job has ended."""
    status = path.stat()
    return f"stamp:{status.st_size}:{status.st_mtime_ns}"


def listing_of(name: str, repository: Path = Path()) -> bytes:
    """The names in a folder, or the paths that match a pattern."""
    if is_pattern(name):
        anchor = Path(name).anchor
        found = (root := repository / anchor).glob(name.strip("/"))
        names = [anchor + each.relative_to(root).as_posix() for each in found]
    else:
        names = [each.name for each in (repository / name).iterdir()]
    return json.dumps(sorted(e for e in names if all(map(is_visible, e.split("/"))))).encode()


def is_pattern(name: str) -> bool:
    return "*" in name and not (name.startswith("/") and Path(name).is_dir())


def is_visible(name: str) -> bool:
    return not name.startswith(".") and name != "__pycache__"


def name_in_package(path: Path) -> str | None:
    """None if the module cannot change a result."""
    inside = path.relative_to(PACKAGE).as_posix()
    return None if inside.startswith(_CANNOT_CHANGE_RESULTS) else PACKAGE_PREFIX + inside


def path_of(name: str, repository: Path = Path()) -> Path:
    if name.startswith(PACKAGE_PREFIX):
        return PACKAGE / name[len(PACKAGE_PREFIX) :]
    return repository / name


def store_copy(content: bytes, copies: Path) -> str:
    """Keep a module's text under its hash, and return that."""
    digest = short_hash(content)
    if not (copies / digest).exists():
        copies.mkdir(parents=True, exist_ok=True)
        partial = copies / f".{digest}.{os.urandom(4).hex()}"
        partial.write_bytes(content)
        partial.replace(copies / digest)
    return digest


class Record:
    """What a step has used. A name that ends in a slash stands for a folder's list of names."""

    def __init__(self) -> None:
        self.used: dict[str, list[str]] = {}
        """The hashes of each file, in the order in which they were met."""
        self.kept: dict[str, str] = {}
        """The hash that `paddock keep` has accepted in their place."""
        self.written: set[str] = set()

    @classmethod
    def read(cls, step_folder: Path) -> Record:
        record = cls()
        for path in sorted((step_folder / FOLDER).glob("*.jsonl")):
            with contextlib.suppress(FileNotFoundError):  # A job has just merged it.
                record.add_lines(path)
        return record

    def written_into(self) -> set[str]:
        """The folders above the files that it wrote."""
        return {str(each) for name in self.written for each in Path(name).parents}

    def add_lines(self, path: Path) -> None:
        # What follows the last newline is still being written.
        for line in path.read_bytes().split(b"\n")[:-1]:
            with contextlib.suppress(json.JSONDecodeError):  # A power cut can leave a broken line.
                entry = json.loads(line)
                if entry.get("format", FORMAT) != FORMAT:
                    raise ValueError(f"{path} has format version {entry['format']}.")
                self.add(entry)

    def add(self, entry: dict[str, Any]) -> None:
        for name, hashes in entry.get("used", {}).items():
            known = self.used.setdefault(name, [])
            known += [each for each in hashes if each not in known]
        self.kept.update(entry.get("kept", {}))
        self.written.update(entry.get("written", ()))


class Recorder:
    def __init__(self, config: dict[str, Any]) -> None:
        """`config` comes from `paddock.store.recording.start_recording`."""
        self._repository, self._copies = Path(config["repository"]), Path(config["copies"])
        self._folders = [Path(each) for each in config["folders"]]
        self._ignored = {*map(Path, config["ignored"]), Path(sys.prefix), Path(sys.base_prefix)}
        self._ignored -= {self._repository, *self._repository.parents}
        self._reads_anywhere: bool = config["reads_anywhere"]
        self._links: dict[str, str] = config["links"]
        self._record = Record.read(self._folders[0]) if self._folders else Record()
        self._pinned: dict[str, str] = {**config["pinned"], **self._record.kept}
        if config["snapshot"]:
            with contextlib.suppress(FileNotFoundError):
                self._pinned.update(json.loads(Path(config["snapshot"]).read_bytes()))
        for name in self._record.used.keys() - self._record.kept.keys():
            self._pinned[name] = self._record.used[name][0]
        self._log_name = f"process-{os.urandom(6).hex()}.jsonl"
        self._seen: set[tuple[str, str, str]] = set()
        self._loaded: set[str] = set()
        self.watches_files, self.is_paused = bool(self._folders), False

    def install(self) -> None:
        # Every import of a source file ends here, whichever finder has found it.
        SourceFileLoader.get_code = lambda loader, name: self._load(loader, name)  # type: ignore[assignment,method-assign]
        sys.addaudithook(self._audit)
        sys.meta_path.append(self)

    def find_spec(self, module: str, package_path: Any = None, target: Any = None) -> None:
        """As the last finder, it sees an import fail. That module may yet be written."""
        if self._folders and package_path is None and module.isidentifier():
            path = self._repository / f"{module}.py"
            if not path.exists() and path.name not in self._record.used:
                self._note({"used": {path.name: [ABSENT]}})

    def _load(self, loader: Any, module: str) -> CodeType | None:
        if module == "numba" and self._folders and self._runs_older_code():
            # Its cache is keyed by the files on disk, and must not get other code under their name.
            os.environ["NUMBA_CACHE_DIR"] = str(self._folders[0] / "numba_cache")
        path = Path(os.path.normpath(Path(loader.path).absolute()))
        if not (name := self._name_of_module(path)):
            return _load_as_usual(loader, module)
        self._loaded.add(name)
        on_disk = content = path.read_bytes()
        pinned = self._pinned.get(name)
        if pinned and pinned != short_hash(on_disk) and (self._copies / pinned).exists():
            content = (self._copies / pinned).read_bytes()
        self._note_with_copy(name, content)
        if content is on_disk and name.startswith(PACKAGE_PREFIX):
            return _load_as_usual(loader, module)
        # A .pyc file misses an edit within the same second that keeps the file's size.
        return compile(content, loader.path, "exec", dont_inherit=True)

    def _runs_older_code(self) -> bool:
        modules = (name for name in self._pinned if name.endswith(".py"))
        paths = {name: path_of(name, self._repository) for name in modules}
        self._loaded.update(paths)  # Looking at them is no use of them.
        return any(
            path.exists() and short_hash(path.read_bytes()) != self._pinned[name]
            for name, path in paths.items()
        )

    def _name_of(self, path: Path) -> str | None:
        """None for what is neither paddock's nor in the user's repository."""
        if PACKAGE in path.parents:
            return name_in_package(path)
        if self._repository not in path.parents:
            path = Path(os.path.realpath(path))  # The repository may be reached through a link.
            link = next((each for each in (path, *path.parents) if str(each) in self._links), None)
            if link and self._repository not in path.parents:
                path = self._repository / self._links[str(link)] / path.relative_to(link)
            if self._repository not in path.parents:
                return None
        inside = path.relative_to(self._repository)
        is_hidden = len(inside.parts) > 1 and inside.parts[0].startswith(".")
        is_installed = _NOT_THE_USERS.intersection(inside.parts)
        return None if is_hidden or is_installed or self._is_ignored(path) else inside.as_posix()

    def _name_of_module(self, path: Path) -> str | None:
        """The user's code may also lie elsewhere, on PYTHONPATH or in an editable install."""
        if str(path) in self._pinned:
            return str(path)
        if _NOT_THE_USERS.intersection(path.parts) and PACKAGE not in path.parents:
            return None
        if {PACKAGE, self._repository}.intersection([*path.parents, *path.resolve().parents]):
            return self._name_of(path)
        return (
            str(path) if all(map(is_visible, path.parts)) and not self._is_ignored(path) else None
        )

    def _is_ignored(self, path: Path) -> bool:
        real = Path(os.path.realpath(path))
        # A job's process on each node learns of its scratch folder only after it has started.
        scratch = {Path(os.getenv("TMPDIR", "/"))} - {self._repository, *self._repository.parents}
        places = {path, real, *path.parents, *real.parents}
        return bool(places & self._ignored or places & scratch)

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "import" and arguments[1] and self._folders:  # A compiled extension.
            library = Path(arguments[1]).absolute()
            if self._repository in library.parents:
                self._note_file("read", library, may_be_absent=False)
        if event not in _FILE_EVENTS or not self.watches_files:
            return
        given = arguments[1] if event == "os.rename" else arguments[0]
        if event == "pathlib.Path.glob":
            given = given / arguments[1]
        if not isinstance(given, (str, bytes, os.PathLike)):
            return  # A descriptor, which was seen when it was opened.
        if event == "open":
            action = "write" if arguments[2] & _CHANGES_A_FILE else "read"
        else:
            action = _FILE_EVENTS[event]
        if action == "list" and "importlib" in sys._getframe(1).f_code.co_filename:
            return  # Python is looking for a module.
        path = os.path.normpath(Path(os.fsdecode(given)).absolute())
        # A file that is opened again may have been edited in between.
        visit = action, path, _stamp_if_there(path) if action == "read" else ""
        if visit not in self._seen:
            self._seen.add(visit)
            # os.open may be relative to another folder, so a file that is absent says nothing.
            self._note_file(action, Path(path), event == "open" and arguments[1] is not None)

    def _note_file(self, action: str, path: Path, may_be_absent: bool) -> None:
        name = self._name_of(path)
        if (
            not name
            and action == "write"
            and any(str(e) in self._record.used for e in (path, *path.parents))
        ):
            name = str(path)  # A setting names it, or its folder.
        if not name and self._reads_anywhere and _SYSTEMS.isdisjoint(path.parts[1:2]):
            name = self._name_of_module(path)
        if not name or name.startswith(PACKAGE_PREFIX) or name in self._loaded:
            return
        if action == "write":
            self._note({"written": [name]})
        elif action == "list":
            if os.access(path, os.R_OK) and path.is_dir() and str(path) not in sys.path:
                self._note_with_copy(f"{name}/", listing_of(name, self._repository))
        elif action == "glob":
            # The whole repository changes with every run.
            if is_pattern(name) and not name.startswith("**"):
                with contextlib.suppress(ValueError):
                    self._note_with_copy(f"{name}/", listing_of(name, self._repository))
        elif not os.access(path, os.R_OK):
            if may_be_absent:
                self._note({"used": {name: [ABSENT]}})
        elif name.endswith(".py"):
            self._note_with_copy(name, path.read_bytes())
        elif path.is_file():
            is_large = path.stat().st_size > _LARGEST_HASHED_AT_ONCE
            digest = stamp_of(path) if is_large else short_hash(path.read_bytes())
            self._note({"used": {name: [digest]}})

    def _note_with_copy(self, name: str, content: bytes) -> None:
        if self._folders and short_hash(content) not in self._record.used.get(name, ()):
            with contextlib.suppress(PermissionError):
                store_copy(content, self._copies)
            self._note({"used": {name: [short_hash(content)]}})

    def _note(self, entry: dict[str, Any]) -> None:
        if self.is_paused:
            return
        self._record.add(entry)
        line = json.dumps({"format": FORMAT, **entry}).encode() + b"\n"
        for folder in self._folders:
            # A container that runs as another user may have no right to write here.
            path = folder / FOLDER / self._log_name
            with contextlib.suppress(PermissionError), path.open("ab") as file:
                file.write(line)

    def note_imported(self, modules: Iterable[Any]) -> None:
        """For those that were imported before `install`."""
        for module in list(modules):
            file = vars(module).get("__file__") or ""
            if file.endswith(".py") and (name := self._name_of_module(Path(file))):
                self._loaded.add(name)
                self._note_with_copy(name, Path(file).read_bytes())


def _stamp_if_there(path: str) -> str:
    with contextlib.suppress(OSError, ValueError):
        if not path.startswith(("/proc/", "/sys/", "/dev/")):
            return stamp_of(Path(path))
    return ""
