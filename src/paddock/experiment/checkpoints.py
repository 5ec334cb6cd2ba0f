"""Checkpoints: written atomically, versioned, and free of pickled code."""

import hashlib
import pickle
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from paddock.experiment.errors import InputError
from paddock.experiment.files import atomic_write, require_format

CHECKPOINT_FORMAT = 1
# The one before the newest is kept in case the newest is damaged.
_LATEST_KEPT = 2


def save_checkpoint(path: Path, state: Mapping[str, Any]) -> None:
    with atomic_write(path) as file:
        torch.save({"format": CHECKPOINT_FORMAT, **state}, file)


def load_checkpoint(path: Path) -> dict[str, Any]:
    try:
        state = torch.load(path, map_location="cpu", weights_only=True)
    except (RuntimeError, EOFError, OSError, pickle.UnpicklingError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{path} is not a readable checkpoint: {cause}") from None
    require_format(path, state.get("format"), CHECKPOINT_FORMAT)
    return state


def latest_checkpoints(folder: Path) -> list[Path]:
    """The resumable checkpoints in `folder`, oldest first."""
    return sorted(folder.glob("model_latest_*.pth"))


def save_latest(folder: Path, update: int, state: Mapping[str, Any]) -> None:
    save_checkpoint(folder / f"model_latest_{update:09d}.pth", state)
    for path in latest_checkpoints(folder)[:-_LATEST_KEPT]:
        path.unlink()


def load_latest(folder: Path) -> dict[str, Any] | None:
    """The newest checkpoint that can be read, or None if there is none at all."""
    if not (paths := latest_checkpoints(folder)):
        return None
    for path in reversed(paths):
        try:
            return load_checkpoint(path)
        except InputError as error:
            warnings.warn(str(error), stacklevel=1)
    raise InputError(f"No checkpoint in {folder} can be read. Delete them to start afresh.")


def hash_weights(weights: Mapping[str, torch.Tensor]) -> str:
    digest = hashlib.sha256()
    for name in sorted(weights):
        digest.update(name.encode())
        digest.update(weights[name].numpy(force=True).tobytes())
    return digest.hexdigest()
