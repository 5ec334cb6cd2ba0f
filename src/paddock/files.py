"""Files that appear whole or not at all."""

import contextlib
import ctypes
import hashlib
import json
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO

from paddock.errors import InputError


@contextlib.contextmanager
def atomic_write(path: Path, *, durable: bool = True) -> Iterator[BinaryIO]:
    """Open a temporary file that replaces `path` in one step if the block succeeds.

    A `durable` file reaches the disk first, so that it also survives a power cut.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        if error.errno is None:  # NumPy says only that it wrote too little. Another write says why.
            with partial.open("ab") as file:
                file.write(bytes(2**16))
            raise
        error.filename = error.filename or str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


def sync_disk_of(folder: Path) -> None:
    """For thousands of small files, each of which would take a millisecond to sync alone."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        if ctypes.CDLL(None, use_errno=True).syncfs(descriptor):
            raise OSError(number := ctypes.get_errno(), os.strerror(number), str(folder))
    finally:
        os.close(descriptor)


def copy_file(source: Path, target: Path) -> None:
    with source.open("rb") as original, atomic_write(target) as copy:
        shutil.copyfileobj(original, copy)


def remove_partial_files(folder: Path) -> None:
    """Those of a writer that was killed. Call it only while no other is at work in `folder`."""
    for path in folder.glob(".*.partial"):
        path.unlink(missing_ok=True)


def save_array(path: Path, array: Any) -> None:
    import numpy as np  # Slow to load, and every process imports this module.

    with atomic_write(path) as file:
        np.save(file, array, allow_pickle=False)


def save_png(image: Any, path: Path) -> None:
    """`image` is PIL's."""
    with atomic_write(path) as file:
        image.save(file, "PNG")


def save_gif(frames: Sequence[Any], frame_ms: float, path: Path) -> None:
    """`frames` are PIL images."""
    first, *rest = frames
    with atomic_write(path) as file:
        first.save(file, "GIF", save_all=True, append_images=rest, duration=frame_ms, loop=0)


def write_json(path: Path, value: Any, *, durable: bool = True) -> None:
    with atomic_write(path, durable=durable) as file:
        file.write(json.dumps(value, indent=2, allow_nan=False).encode() + b"\n")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path} is damaged ({error}). Delete it and run again.") from None


def write_versioned(path: Path, version: int, content: Mapping[str, Any]) -> None:
    write_json(path, {"format": version, **content})


def read_versioned(path: Path, version: int) -> dict[str, Any]:
    """What `write_versioned` was given. Any other version is refused."""
    content = read_json(path)
    require_format(
        path, content.pop("format", None) if isinstance(content, dict) else None, version
    )
    return content


def require_format(path: Path, found: object, supported: int) -> None:
    if found is None:
        raise InputError(f"{path} has no format version: it is damaged, or is not paddock's.")
    if found != supported:
        is_older = isinstance(found, int) and found < supported
        raise InputError(
            f"{path} has format version {found}, but this paddock reads version {supported}. "
            + ("Run `paddock init --update`." if is_older else "Upgrade paddock.")
        )


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def hash_json(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
