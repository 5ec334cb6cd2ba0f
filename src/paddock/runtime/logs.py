"""A process's log, which has a limit: at that size it becomes NAME.log.1 and starts again."""

import contextlib
import os
from pathlib import Path

LIMIT_BYTES = 8 * 2**20
_TAIL_LINES, _TAIL_BYTES = 15, 8192


def copy_to_log(source_fd: int, path: Path) -> None:
    """Read until the end. Output that cannot be stored is dropped, so the writer never blocks."""
    while block := os.read(source_fd, 2**16):
        with contextlib.suppress(OSError), path.open("ab") as log:
            if log.tell() + log.write(block) > LIMIT_BYTES:
                path.replace(_older(path))


def tail(path: Path) -> list[str]:
    end = b""
    for part in (_older(path), path):
        with contextlib.suppress(FileNotFoundError), part.open("rb") as file:
            file.seek(max(0, part.stat().st_size - _TAIL_BYTES))
            end += file.read()
    return end[-_TAIL_BYTES:].decode(errors="replace").splitlines()[-_TAIL_LINES:]


def _older(path: Path) -> Path:
    return path.with_name(f"{path.name}.1")
