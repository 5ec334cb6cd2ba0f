"""Turn the recorder on for a step, in this process and in every Python that it starts."""

import contextlib
import itertools
import json
import os
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from paddock.store import recorder
from paddock.store.dependencies import COPIES, read_record
from paddock.store.recorder import PACKAGE_PREFIX, Recorder
from paddock.store.steps import HOMES, RESULTS, Step

STARTUP = Path(__file__).with_name("startup")
_MOST_SEARCHED_FOR_LINKS, _MOST_LINKS = 1000, 100
_recorder: Recorder | None = None
_ignored: list[Path] = []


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
    places += filter(None, [step.dataset and step.dataset.folder])
    if not step.reads_anywhere:  # Its programs get a TMPDIR of their own, as data may lie in this.
        places.append(Path(tempfile.gettempdir()))
    config = _export_config(folders, places, {}, step.snapshot, step.reads_anywhere)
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
    folders: list[Path],
    ignored: list[Path],
    pinned: dict[str, str],
    snapshot: str | None,
    reads_anywhere: bool = False,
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
        "links": _links_in_repository(),
        "pinned": pinned,
        "reads_anywhere": reads_anywhere,
        "snapshot": snapshot and str(COPIES.absolute() / snapshot),
    }
    os.environ[recorder.VARIABLE] = json.dumps(config)
    os.environ["PYTHONPATH"] = with_recorder(os.getenv("PYTHONPATH", ""))
    return config


def _links_in_repository() -> dict[str, str]:
    """Those near its root, by where they lead, for code that resolves a path before opening it."""
    # A recorder that is already at work would take this search for the step's own.
    earlier = json.loads(os.getenv(recorder.VARIABLE, "{}"))
    if earlier.get("repository") == str(Path.cwd()):
        return earlier["links"]

    def entries(folder: Path) -> Iterator[Path]:
        with contextlib.suppress(OSError), os.scandir(folder) as found:
            some = itertools.islice(found, _MOST_SEARCHED_FOR_LINKS)
            yield from (folder / each.name for each in some if recorder.is_visible(each.name))

    top = [each for each in entries(Path()) if each != RESULTS]
    below = (each for folder in top if not folder.is_symlink() for each in entries(folder))
    links = itertools.islice(filter(Path.is_symlink, [*top, *below]), _MOST_LINKS)
    return {os.path.realpath(each): str(each) for each in links}


def with_recorder(python_path: str) -> str:
    others = (each for each in python_path.split(os.pathsep) if each not in ("", str(STARTUP)))
    return os.pathsep.join([str(STARTUP), *others])
