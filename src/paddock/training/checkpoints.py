"""Checkpoint files: written atomically, versioned, checked for damage, and free of pickled code."""

import errno
import hashlib
import pickle
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import torch

from paddock.errors import InputError, Unreadable
from paddock.files import atomic_write, require_format

CHECKPOINT_FORMAT = 2
"""Version 1 is read too. docs/api.md says what it lacks."""
# A network disk can raise these for a file that is not damaged.
_PASSING_ERRORS = (errno.EIO, errno.ESTALE)
_MODELS = {
    "agent": "a policy of PPO, SAC or your own learner",
    "cilrs": "a camera policy of an imitation experiment",
}


def save_checkpoint(path: Path, state: Mapping[str, Any]) -> None:
    with atomic_write(path) as file:
        try:
            torch.save({"format": CHECKPOINT_FORMAT, **state}, file)
        except RuntimeError as error:
            # After a full disk or a signal, torch fails to close its archive and reports that.
            raise error.__context__ or error from None


def load_tensors(path: Path) -> Any:
    """What `torch.save` wrote, whoever called it."""
    with path.open("rb") as file:
        try:
            # torch stores checksums but does not look at them, so a flipped bit would load.
            if damaged := zipfile.ZipFile(file).testzip():
                raise ValueError(f"{damaged} fails its checksum")
            file.seek(0)
            return torch.load(file, map_location="cpu", weights_only=True)
        except pickle.UnpicklingError:
            raise Unreadable(f"{path} holds pickled code, which paddock does not run.") from None
        except Exception as error:  # Damaged headers make both readers fail in a dozen ways.
            if isinstance(error, MemoryError) or getattr(error, "errno", 0) in _PASSING_ERRORS:
                raise
            cause = str(error).partition("\n")[0]
            raise Unreadable(f"{path} is damaged, or is no checkpoint: {cause}.") from None


def load_checkpoint(path: Path) -> dict[str, Any]:
    state = load_tensors(path)
    if not (isinstance(state, dict) and "format" in state):
        raise Unreadable(f"{path} was not written by paddock.")
    if state["format"] != 1:
        require_format(path, state["format"], CHECKPOINT_FORMAT)
    return state


def load_model(path: Path, kind: Literal["agent", "cilrs"]) -> dict[str, Any]:
    """What a checkpoint holds under the key `kind`."""
    state = load_checkpoint(path)
    if kind not in state:
        found = next((told for key, told in _MODELS.items() if key in state), "no finished policy")
        raise InputError(f"{path} holds {found}. Name a model that holds {_MODELS[kind]}.")
    return state[kind]


def latest_paths(folder: Path) -> list[Path]:
    """The resumable checkpoints in `folder`, oldest first."""
    return sorted(folder.glob("model_latest_" + "[0-9]" * 9 + ".pth"))


def hash_weights(weights: Mapping[str, torch.Tensor]) -> str:
    digest = hashlib.sha256()
    for name in sorted(weights):
        digest.update(name.encode())
        digest.update(weights[name].numpy(force=True).tobytes())
    return digest.hexdigest()
