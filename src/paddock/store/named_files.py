"""The files that a step's settings name. They count even if native code reads them unseen."""

import contextlib
import re
import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from paddock.store.dependencies import hash_of_file, name_of, read_record, write_record
from paddock.store.recorder import Record
from paddock.store.steps import RESULTS, Step

_LONGEST_PATH = 1024


def named_by(step: Step) -> list[Path]:
    """What its experiment's `inputs` or its own settings name."""
    named = (e for e in paths_in(step.settings) if step.reads_named_folders or e.is_file())
    files = [*step.inputs, *step.modules, *named]
    return files + [each for path in files if path.suffix == ".sh" for each in _scripts_in(path)]


def _scripts_in(shell_script: Path) -> list[Path]:
    """It may replace PYTHONPATH, and so hide the Python that it starts from the recorder."""
    words = re.findall(r"[\w./-]+\.(?:py|sh)\b", shell_script.read_text(errors="replace"))
    return [e for word in words for e in {Path(word), shell_script.parent / word} if e.is_file()]


def paths_in(value: Any, is_argument: bool = False) -> Iterator[Path]:
    """A word such as `expert` may be a folder's name by accident, unless it is an argument."""
    if isinstance(value, dict):
        for key, each in value.items():
            yield from paths_in(each, is_argument or key == "arguments")
    elif isinstance(value, list):
        for each in value:
            yield from paths_in(each, is_argument)
    elif isinstance(value, str) and 0 < len(value) < _LONGEST_PATH:
        with contextlib.suppress(OSError, ValueError, RuntimeError):
            path = Path(value).expanduser()
            if path.is_file() or (path.is_dir() and (is_argument or "/" in value)):
                yield from filter(_can_be_input, [path])


def _can_be_input(path: Path) -> bool:
    """A folder that holds results or temporary files changes with every run."""
    changing = (Path.cwd(), RESULTS.resolve(), Path(tempfile.gettempdir()), Path("/dev"))
    return not any(each.is_relative_to(path.resolve()) for each in changing)


def changed_since_planning(step: Step) -> dict[str, list[str]]:
    """The files that are not as its key says, each with both hashes. Checkpoints have copies."""
    planned = {name_of(p): e[:16] for p, e in step.declared_hashes.items() if p.suffix != ".pth"}
    return {name: [e, hash_of_file(name)] for name, e in planned.items() if e != hash_of_file(name)}


def note_changes_since_planning(step: Step) -> None:
    """A step that may have read two versions of a file is stale for both.

    But a folder that a setting names and that has changed under it is one for its output.
    """
    used, changed = read_record(step.folder).used, changed_since_planning(step)
    inputs, named = (list(map(name_of, each)) for each in (step.inputs, paths_in(step.settings)))
    moved = [e for e in {*inputs, *named} & used.keys() if hash_of_file(e) not in used[e]]
    changed |= {name: [hash_of_file(name)] for name in moved if name in inputs}
    outputs = [name for name in moved if name not in inputs and Path(name).is_dir()]
    if changed or outputs:
        (record := Record()).add({"used": changed, "written": outputs})
        write_record(step.folder, record, f"changed-{uuid.uuid4().hex}.jsonl")
