"""Move the steps that paddock 0.1 kept in `results/NAME/steps/` into the store.

The moves are worked out first and written to a journal. Each can be made twice, so after a kill the
next command finishes them. Nothing but the publishing steps' descriptions is deleted.
"""

import contextlib
import math
import shutil
from pathlib import Path
from typing import Any

from paddock.errors import InputError
from paddock.files import atomic_write, read_versioned, write_json, write_versioned
from paddock.planning.earlier_format import Translation, experiments_in_earlier_format
from paddock.store.builds import LINKS, link_to
from paddock.store.dependencies import UNRECORDED, paddocks_modules, write_record
from paddock.store.locks import Busy, holder, lock
from paddock.store.recorder import Record
from paddock.store.steps import STORE

_JOURNAL, _JOURNAL_FORMAT = STORE / "adoption.json", 1


def require_adopted() -> None:
    if _JOURNAL.exists() or experiments_in_earlier_format():
        raise InputError("results/ is as paddock 0.1 left it. Run `paddock init --update` first.")


def adopt_earlier_results() -> int:
    """Returns how many steps it has adopted. They are stale until `paddock keep` accepts them."""
    if not (_JOURNAL.exists() or experiments_in_earlier_format()):
        return 0
    if (STORE / LINKS).exists():
        raise InputError(f"{STORE} is now paddock's own. Rename that folder and its experiment.")
    with lock(STORE, math.inf):
        if not _JOURNAL.exists():
            experiments = experiments_in_earlier_format()
            for folder in (e for one in experiments for e in (one, *one.glob(f"{LINKS}/*/"))):
                if runner := holder(folder):
                    raise Busy(f"{runner} is at work in {folder}. End that run, and try again.")
            write_versioned(_JOURNAL, _JOURNAL_FORMAT, Translation(experiments).journal())
        journal, modules = read_versioned(_JOURNAL, _JOURNAL_FORMAT), paddocks_modules()
        for move in journal["moves"]:
            _make(move, modules)
        for name, build in journal["latest"].items():
            write_json(Path(name), build)
        for folder in journal["obsolete"]:
            shutil.rmtree(folder, ignore_errors=True)
        _JOURNAL.unlink()
    return sum(move["has_started"] for move in journal["moves"])


def _make(move: dict[str, Any], modules: list[str]) -> None:
    old, new, real = (Path(move[key]) for key in ("old", "new", "real"))
    real.parent.mkdir(parents=True, exist_ok=True)
    if old != real and old.is_dir() and not old.is_symlink():
        old.rename(real)
    real.mkdir(exist_ok=True)
    link_to(real, new)
    link_to(real, old)  # Paths in settings and names in manifests still lead to it.

    if move["has_started"]:
        (record := Record()).add({"used": {name: [UNRECORDED] for name in modules}})
        record.add({"used": move["used"]})
        write_record(real, record)
    for name, text in move["texts"].items():
        with atomic_write(real / name) as file:
            file.write(text.encode())
    for name in ("finished", "modules.json"):
        with contextlib.suppress(FileNotFoundError):
            (real / name).unlink()
    write_json(real / "step.json", move["step"])
