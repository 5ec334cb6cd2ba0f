"""The study's array files, ours and other people's. None is unpickled."""

import hashlib
import pickle
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from paddock.experiment.errors import InputError
from paddock.experiment.files import atomic_write

_MOST_NUMBERS = 200_000_000


def save_array(path: Path, array: np.ndarray) -> str:
    """Returns a hash of its content."""
    with atomic_write(path) as file:
        np.save(file, array, allow_pickle=False)
    return hashlib.sha256(f"{array.shape}".encode() + array.tobytes()).hexdigest()


def read_array(path: Path) -> np.ndarray:
    """A .npy file of real numbers. It is mapped, so a header that lies costs no memory."""
    try:
        array = np.lib.format.open_memmap(path, mode="r")
    except (ValueError, EOFError, OverflowError) as error:
        raise InputError(
            f"{path} is not a whole .npy file of numbers, as numpy.save writes: {error}"
        ) from None
    if array.dtype.kind not in "biuf":
        raise InputError(f"{path} holds {array.dtype}, but must hold real numbers.")
    if array.size > _MOST_NUMBERS:
        raise InputError(f"{path} has {array.size:,} numbers. The limit is {_MOST_NUMBERS:,}.")
    return np.asarray(array)


def read_costs(path: Path) -> np.ndarray:
    costs = read_array(path)
    if costs.ndim != 2 or not costs.size:
        raise InputError(
            f"{path} has the shape {costs.shape}, but needs a row for each environment and a "
            "column for each policy. For one policy, save costs[:, None]."
        )
    if not (is_sound := (costs >= 0) & (costs <= 1)).all():
        row, column = np.unravel_index(is_sound.argmin(), costs.shape)
        remedy = "Clip the costs, or scale them by a constant that was fixed beforehand."
        if is_nan := np.isnan(costs[row, column]):
            remedy = "Give a failed rollout a cost of 1: dropping it would void the bound."
        others = f", and {count:,} more" if (count := costs.size - is_sound.sum() - 1) else ""
        raise InputError(
            f"{path}: entry [{row}, {column}] (environment {row}, policy {column}) is "
            f"{'NaN' if is_nan else costs[row, column]}{others}. Costs must lie in [0, 1]. {remedy}"
        )
    return costs


def read_prior_part(path: Path, name: str, weights: int) -> np.ndarray:
    """`mu` or `logvar`, from a .npy file, paddock's prior.npz, or the original's .pt."""
    array = read_array(path) if path.suffix == ".npy" else _from_archive(path, name)
    if array.size != weights:
        raise InputError(f"{path} has {array.size:,} weights, but the robot takes {weights:,}.")
    # Past that, a deviation would overflow float32.
    if not (np.abs(array) < (160 if name == "logvar" else 1e30)).all():
        raise InputError(f"{path} holds NaN, or numbers too large for a {name}.")
    return array.astype(np.float32).ravel()


def _from_archive(path: Path, name: str) -> np.ndarray:
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                if sum(each.file_size for each in archive.infolist()) > 8 * _MOST_NUMBERS:
                    raise ValueError("it unpacks to more than any prior")
        if path.suffix == ".npz":
            with np.load(path) as stored:
                return stored[name]
        import torch

        loaded: Any = torch.load(path, map_location="cpu", weights_only=True)
        return (loaded["0"] if isinstance(loaded, dict) else loaded).numpy(force=True)
    except pickle.UnpicklingError:
        raise InputError(f"{path} is damaged, or holds more than tensors.") from None
    except (ValueError, KeyError, EOFError, RuntimeError, AttributeError) as error:
        raise InputError(
            f"Cannot read {name} from {path}: {error!r}. It must be a .npy file, a prior.npz, or "
            'a torch file with a flat tensor under the key "0".'
        ) from None
