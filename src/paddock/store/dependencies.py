"""The code and data that a step has used, and whether they have changed since."""

import contextlib
import json
import os
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from paddock.errors import InputError
from paddock.files import atomic_write, read_json, write_json
from paddock.store import recorder
from paddock.store.hashing import does_the_same, hash_content
from paddock.store.recorder import (
    ABSENT,
    PACKAGE,
    PACKAGE_PREFIX,
    Record,
    path_of,
    store_copy,
)
from paddock.store.steps import STORE, Step

COPIES = STORE / "code"
"""Every version of a module that a step has used, under its hash."""
UNRECORDED = "unrecorded"
"""In place of a hash, for a step of a paddock that recorded none."""
_MERGED = "all.jsonl"
_RULE_PREFIX = "<rule>/"
# As the latest Snakemake found it in the rule files, which the other commands do not read.
_WORK_OF_RULES = Path(".snakemake/paddock/rules.json")
_NUMBER = re.compile(r"[0-9a-f]*\d[0-9a-f]*")
_MOST_SHOWN, _MOST_OF_PADDOCKS_SHOWN = 6, 10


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
            record.used[name] = list(dict.fromkeys([*hashes[:-1], hash_of_file(name)]))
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
    is_paddocks = whole.suffix == ".py" and whole.is_relative_to(PACKAGE)
    if is_paddocks and (name := recorder.name_in_package(whole)):
        return name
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


def hash_of_file(name: str) -> str:
    try:
        if name.startswith(_RULE_PREFIX):
            work = work_of_rules().get(name.removeprefix(_RULE_PREFIX))
            return _hash_of_work(work) if work else ABSENT
        if name.endswith("/"):
            return recorder.short_hash(recorder.listing_of(name))
        return hash_content(path_of(name))[:16]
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
            self._hashes[name] = hash_of_file(name)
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
        prefix = "" if recorder.is_pattern(name) else name.removeprefix("./")
        made = (each for each in record.written | record.written_into() if each.startswith(prefix))
        own = {_NUMBER.sub("0", each.removeprefix(prefix)) for each in made}

        def others(listing: bytes) -> list[str]:
            return [each for each in json.loads(listing) if _NUMBER.sub("0", each) not in own]

        with contextlib.suppress(OSError):
            present = others(recorder.listing_of(name))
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
        return store_copy(recorder.listing_of(name), COPIES)
    if name.endswith(".py") and path_of(name).is_file():
        return store_copy(path_of(name).read_bytes(), COPIES)
    return hash_of_file(name)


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
    write_json(_WORK_OF_RULES, work_by_rule, durable=False)


def work_of_rules() -> dict[str, str]:
    return read_json(_WORK_OF_RULES)


def note_work(step: Step, work: str) -> None:
    record = read_record(step.folder)
    record.add({"used": {_RULE_PREFIX + step.kind: [_hash_of_work(work)]}})
    write_record(step.folder, record)


def _hash_of_work(work: str) -> str:
    return recorder.short_hash(Path(work).name.encode())
