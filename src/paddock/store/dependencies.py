"""The code and data that a step has used, and whether they have changed since."""

import contextlib
import json
import os
import re
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from paddock.errors import InputError
from paddock.files import atomic_write, read_json, write_json
from paddock.store import recorder
from paddock.store.hashing import does_the_same, hash_content
from paddock.store.recorder import (
    ABSENT,
    PACKAGE,
    PACKAGE_PREFIX,
    Record,
    Recorder,
    path_of,
    store_copy,
)
from paddock.store.steps import HOMES, RESULTS, STORE, Step

COPIES = STORE / "code"
"""Every version of a module that a step has used, under its hash."""
STARTUP = Path(__file__).with_name("startup")
UNRECORDED = "unrecorded"
"""In place of a hash, for a step of a paddock that recorded none."""
_MERGED = "all.jsonl"
_RULE_PREFIX = "<rule>/"
# As the latest Snakemake found it in the rule files, which the other commands do not read.
_WORK_OF_RULES = Path(".snakemake/paddock/rules.json")
_NUMBER = re.compile(r"[0-9a-f]*\d[0-9a-f]*")
_LONGEST_PATH = 1024
_MOST_SHOWN, _MOST_OF_PADDOCKS_SHOWN = 6, 10
_recorder: Recorder | None = None
_ignored: list[Path] = []


def read_record(folder: Path) -> Record:
    """Without the files that the step wrote itself, such as a log or a cache."""
    try:
        record = Record.read(folder)
    except ValueError as error:
        raise InputError(f"{error} Upgrade paddock.") from None
    if record.written:
        own = record.written | record.written_into()
        record.used = {name: each for name, each in record.used.items() if name not in own}
    return record


def write_record(folder: Path, record: Record, name: str = _MERGED) -> None:
    entry = {"used": record.used, "kept": record.kept, "written": sorted(record.written)}
    with atomic_write(folder / recorder.FOLDER / name) as file:
        file.write(json.dumps({"format": recorder.FORMAT, **entry}).encode() + b"\n")


def merge_record(folder: Path) -> None:
    """Join the processes' files, and hash the large data that they only stamped."""
    parts, record = list((folder / recorder.FOLDER).glob("*.jsonl")), read_record(folder)
    for name, hashes in record.used.items():
        if hashes[-1].startswith("stamp:") and hashes[-1] == _stamp(name):
            record.used[name] = list(dict.fromkeys([*hashes[:-1], _hash_of(name)]))
    # A folder that it names and also writes into counts by its other files.
    for name in Record.read(folder).used.keys() & record.written_into():
        for path in (Path(name), *Path(name).rglob("*")):
            if all(map(recorder.is_visible, path.parts)) and str(path) not in record.written:
                each = f"{path}/" if path.is_dir() else str(path)
                record.used.setdefault(each, [_note(each)])
    write_record(folder, record)
    for path in parts:
        if path.name != _MERGED:
            path.unlink(missing_ok=True)


def inherit_record(step: Step, source: Step) -> None:
    """For a step that takes over some of the work of `source`."""
    write_record(step.folder, read_record(source.folder), f"from-{source.folder.name}.jsonl")


def name_of(path: Path) -> str:
    """Relative to the repository if it lies there, so that a record holds in a copy of it."""
    whole = Path(os.path.normpath(path.absolute()))
    return str(whole.relative_to(Path.cwd()) if whole.is_relative_to(Path.cwd()) else whole)


def shown(name: str) -> str:
    return name.replace(PACKAGE_PREFIX, "paddock/").replace(_RULE_PREFIX, "the work of rule ")


def reasons_for(names: Sequence[str]) -> list[str]:
    """Changed files, for people. A great many of paddock's modules are named as one."""
    own = [name for name in names if name.startswith(PACKAGE_PREFIX)]
    if len(own) > _MOST_OF_PADDOCKS_SHOWN:
        return ["paddock", *sorted(set(names) - set(own))]
    return sorted(map(shown, names))


def in_words(names: Sequence[str]) -> str:
    more = len(names) - _MOST_SHOWN
    return ", ".join(names[:_MOST_SHOWN]) + (f" and {more} more" if more > 0 else "")


def _hash_of(name: str) -> str:
    try:
        if name.startswith(_RULE_PREFIX):
            return read_json(_WORK_OF_RULES).get(name, ABSENT)
        path = path_of(name)
        if name.endswith("/"):
            return recorder.short_hash(recorder.listing_of(path))
        return hash_content(path)[:16]
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return ABSENT


def _stamp(name: str) -> str:
    return recorder.stamp_of(path_of(name)) if path_of(name).exists() else ABSENT


class CurrentFiles:
    """The code and data as they are now. Each file is looked at once."""

    def __init__(self, pinned: Mapping[str, str] = {}) -> None:
        self._hashes, self._verdicts = dict(pinned), dict[tuple[str, str], bool]()

    def hash_of(self, name: str) -> str:
        if name not in self._hashes:
            self._hashes[name] = _hash_of(name)
        return self._hashes[name]

    def matches(self, name: str, recorded: str) -> bool:
        if recorded == self.hash_of(name):
            return True
        if (name, recorded) not in self._verdicts:
            self._verdicts[name, recorded] = self._is_equivalent(name, recorded)
        return self._verdicts[name, recorded]

    def _is_equivalent(self, name: str, recorded: str) -> bool:
        if recorded.startswith("stamp:"):
            return recorded == _stamp(name)
        with contextlib.suppress(OSError):
            if name.endswith(".py"):
                copy = COPIES / self.hash_of(name)
                present = (copy if copy.exists() else path_of(name)).read_bytes()
                return does_the_same((COPIES / recorded).read_bytes(), present)
        return False

    def differences(self, record: Record, listed: Iterable[Path] = ()) -> list[str]:
        """The files that are not as the step used them. It should also have used those `listed`."""
        changed = [name for name in record.used if not self.is_as_used(record, name)]
        known = record.used.keys() | record.written | record.written_into()
        return changed + [
            name for name in map(name_of, listed) if record.used and name not in known
        ]

    def is_as_used(self, record: Record, name: str) -> bool:
        hashes = record.used[name]
        if hashes == [self.hash_of(name)] or self._is_out_of_sight(name):
            return True
        if name.endswith("/"):
            return self._lists_the_same(record, name)
        # An option that was new when the step was kept has had a default since then.
        versions = [*hashes, record.kept[name]] if name in record.kept else hashes
        return all(self.matches(name, each) for each in versions)

    def _is_out_of_sight(self, name: str) -> bool:
        """A module outside the repository may be in a container's image, or on another machine."""
        is_outside = name.startswith("/") and name.endswith(".py")
        return (is_outside or name.startswith(_RULE_PREFIX)) and self.hash_of(name) == ABSENT

    def _lists_the_same(self, record: Record, name: str) -> bool:
        """Apart from what the step wrote there, and from such files with other numbers."""
        prefix = name.removeprefix("./")
        inside = (each.removeprefix(prefix) for each in record.written if each.startswith(prefix))
        own = {_NUMBER.sub("0", each.partition("/")[0]) for each in inside}

        def others(listing: bytes) -> list[str]:
            return [each for each in json.loads(listing) if _NUMBER.sub("0", each) not in own]

        with contextlib.suppress(OSError):
            present = others(recorder.listing_of(path_of(name)))
            return all(others((COPIES / e).read_bytes()) == present for e in record.used[name])
        return False

    def is_kept(self, record: Record, name: str) -> bool:
        return name in record.kept and self.matches(name, record.kept[name])

    def keep(self, folder: Path, names: Iterable[str]) -> None:
        """Accept a step's work as if it had used these files as they are now."""
        merge_record(folder)
        record = read_record(folder)
        for name in names:
            record.used.setdefault(name, [UNRECORDED])
            record.kept[name] = _note(name)
        for name, hashes in record.used.items():
            if name.endswith(".py") and self.hash_of(name) not in (ABSENT, *hashes):
                record.kept[name] = _note(name)
        write_record(folder, record)


def _note(name: str) -> str:
    """A file's hash. A module's text or a folder's list is stored too, to compare later."""
    if name.endswith("/") and path_of(name).is_dir():
        return store_copy(recorder.listing_of(path_of(name)), COPIES)
    if name.endswith(".py") and path_of(name).is_file():
        return store_copy(path_of(name).read_bytes(), COPIES)
    return _hash_of(name)


def paddocks_modules() -> list[str]:
    """Those that can change a result."""
    return sorted(filter(None, map(recorder.name_in_package, PACKAGE.rglob("*.py"))))


def imported_modules() -> list[Path]:
    """Those of the user's repository that this process has loaded, such as a study's."""
    files = (Path(vars(each).get("__file__") or "") for each in list(sys.modules.values()))
    own = (file for file in files if file.suffix == ".py" and Path.cwd() in file.parents)
    return [e for e in own if PACKAGE not in e.parents and Path(sys.prefix) not in e.parents]


def take_snapshot(users_modules: Iterable[Path]) -> str:
    """Store the code as it is now, for all the jobs of one command. Returns the snapshot's name."""
    names = [*paddocks_modules(), *sorted(set(map(name_of, users_modules)))]
    return store_copy(json.dumps({name: _note(name) for name in names}).encode(), COPIES)


def read_snapshot(snapshot: str | None) -> dict[str, str]:
    with contextlib.suppress(FileNotFoundError):
        if snapshot:
            return json.loads((COPIES / snapshot).read_bytes())
    return {}


def note_files(step: Step, used: Iterable[Path], written: Iterable[Path] = ()) -> None:
    """For those that native code may read or write unseen."""
    pinned, record = read_snapshot(step.snapshot), read_record(step.folder)
    record.written.update(map(name_of, written))
    for name in dict.fromkeys(map(name_of, used)):
        # A module that is pinned loads as it was, whatever is on disk.
        if not (name in record.written or (name.endswith(".py") and name in record.used)):
            record.add({"used": {name: [pinned.get(name) or _note(name)]}})
    write_record(step.folder, record)


def note_work_of_rules(work_by_rule: Mapping[str, str]) -> None:
    """The script or function that each rule names. Naming another is a change of code."""
    hashes = {_RULE_PREFIX + rule: _hash_of_work(work) for rule, work in work_by_rule.items()}
    write_json(_WORK_OF_RULES, hashes, durable=False)


def note_work(step: Step, work: str) -> None:
    record = read_record(step.folder)
    record.add({"used": {_RULE_PREFIX + step.kind: [_hash_of_work(work)]}})
    write_record(step.folder, record)


def _hash_of_work(work: str) -> str:
    return recorder.short_hash(Path(work).name.encode())


def changed_since_planning(step: Step) -> dict[str, list[str]]:
    """The files that are not as its key says, each with both hashes. Checkpoints have copies."""
    planned = {name_of(p): e[:16] for p, e in step.declared_hashes.items() if p.suffix != ".pth"}
    return {name: [e, _hash_of(name)] for name, e in planned.items() if e != _hash_of(name)}


def note_changes_since_planning(step: Step) -> None:
    """A step that may have read two versions of a file is stale for both."""
    if changed := changed_since_planning(step):
        (record := Record()).add({"used": changed})
        write_record(step.folder, record, "changed.jsonl")


def named_by(step: Step) -> list[Path]:
    """What its experiment's `inputs` or its own settings name."""
    named = (e for e in _paths_in(step.settings) if step.reads_named_folders or e.is_file())
    return [*step.inputs, *step.modules, *named]


def _paths_in(value: Any, is_argument: bool = False) -> Iterator[Path]:
    """A word such as `expert` may be a folder's name by accident, unless it is an argument."""
    if isinstance(value, dict):
        for key, each in value.items():
            yield from _paths_in(each, is_argument or key == "arguments")
    elif isinstance(value, list):
        for each in value:
            yield from _paths_in(each, is_argument)
    elif isinstance(value, str) and 0 < len(value) < _LONGEST_PATH:
        with contextlib.suppress(OSError, ValueError, RuntimeError):
            path = Path(value).expanduser()
            if path.is_file() or (path.is_dir() and (is_argument or "/" in value)):
                yield from filter(_can_be_input, [path])


def _can_be_input(path: Path) -> bool:
    """A folder that holds results or temporary files changes with every run."""
    changing = (Path.cwd(), RESULTS.resolve(), Path(tempfile.gettempdir()), Path("/dev"))
    return not any(each.is_relative_to(path.resolve()) for each in changing)


def is_recording() -> bool:
    return _recorder is not None


def start_recording(step: Step, ignored: Iterable[Path] = ()) -> None:
    """In this process, and in every Python that it starts. A later call adds to `ignored`."""
    global _recorder
    _ignored.extend(ignored)
    site, folders = step.site, [step.folder]
    folders += [step.dataset.record] if step.dataset and step.fills_dataset else []
    for folder in folders:
        (folder / recorder.FOLDER).mkdir(parents=True, exist_ok=True)
    # What is in the key, and what paddock writes itself.
    places = [
        *_ignored,
        *step.declared,
        *(RESULTS / home for home in HOMES),
        step.experiment_folder,
    ]
    places += filter(None, [site.results_folder, site.datasets_folder, site.data_path])
    places += [Path(tempfile.gettempdir()), *filter(None, [step.dataset and step.dataset.folder])]
    config = _export_config(folders, places, {}, step.snapshot)
    if _recorder is None:
        (_recorder := Recorder(config)).install()
        _recorder.note_imported(sys.modules.values())


@contextlib.contextmanager
def not_recording() -> Iterator[None]:
    """For code that a step only loads to check it."""
    if _recorder:
        _recorder.is_paused = True
    yield
    if _recorder:
        _recorder.is_paused = False


def stop_watching_files() -> None:
    """In this process, for a job that only looks at what its programs write."""
    if _recorder:
        _recorder.watches_files = False


def use_modules_of(step: Step) -> None:
    """From now on, the user's modules load as they did for `step`. Nothing is recorded."""
    record = read_record(step.folder)
    pinned = {name: each[0] for name, each in record.used.items()} | record.kept
    own = {name: each for name, each in pinned.items() if not name.startswith(PACKAGE_PREFIX)}
    Recorder(_export_config([], [], own, None)).install()


def _export_config(
    folders: list[Path], ignored: list[Path], pinned: dict[str, str], snapshot: str | None
) -> dict[str, Any]:
    # A variable holds 128 kB, so the thousands of files of one folder are named by that folder.
    parents = [each.parent for each in ignored]
    crowded = {each for each in set(parents) - {Path()} if parents.count(each) > 50}
    few = {each.parent if each.parent in crowded else each for each in ignored}
    config = {
        "repository": str(Path.cwd()),
        "copies": str(COPIES.absolute()),
        "folders": [str(each.absolute()) for each in folders],
        "ignored": sorted({str(each.resolve()) for each in few}),
        "pinned": pinned,
        "snapshot": snapshot and str(COPIES.absolute() / snapshot),
    }
    os.environ[recorder.VARIABLE] = json.dumps(config)
    os.environ["PYTHONPATH"] = with_recorder(os.getenv("PYTHONPATH", ""))
    return config


def with_recorder(python_path: str) -> str:
    others = (each for each in python_path.split(os.pathsep) if each not in ("", str(STARTUP)))
    return os.pathsep.join([str(STARTUP), *others])
