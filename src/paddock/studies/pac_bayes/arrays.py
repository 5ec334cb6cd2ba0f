"""The study's array files, ours and other people's. None is unpickled."""

import contextlib
import hashlib
import pickle
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from tokenize import TokenError
from zipfile import BadZipFile

import numpy as np
from numpy.lib.npyio import NpzFile

from paddock.errors import InputError
from paddock.files import save_array

_MOST_NUMBERS = 200_000_000
# NumPy evaluates a file's header as Python, so a damaged one fails as source code does.
_BAD_ARRAY = (ValueError, EOFError, OverflowError, TypeError, SyntaxError, TokenError)
# Unlike a mapped array, one in an archive gets all the memory that its header asks for.
_BAD_ARCHIVE = (
    LookupError,
    RuntimeError,
    AttributeError,
    MemoryError,
    OSError,
    BadZipFile,
    zlib.error,
)


def save_hashed(path: Path, array: np.ndarray) -> str:
    """Returns a hash of its content."""
    save_array(path, array)
    return hashlib.sha256(f"{array.shape}".encode() + array.tobytes()).hexdigest()


def read_array(path: Path) -> np.ndarray:
    """A .npy file of real numbers. It is mapped, so a header that lies costs no memory."""
    try:
        array = np.lib.format.open_memmap(path, mode="r")
    except _BAD_ARRAY as error:
        raise InputError(
            f"{path} is not a whole .npy file of numbers, as numpy.save writes: {error}. "
            'Copy it again, or load the table in Python and numpy.save("costs.npy", table).'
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


@contextlib.contextmanager
def reading_archive(path: Path) -> Iterator[None]:
    """For a prior.npz or a torch file. It refuses a bomb, and names the file if the block fails."""
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                if sum(each.file_size for each in archive.infolist()) > 8 * _MOST_NUMBERS:
                    raise ValueError("it unpacks to more than any prior")
        yield
    except pickle.UnpicklingError:
        raise InputError(f"{path} is damaged, or holds more than tensors.") from None
    except _BAD_ARRAY + _BAD_ARCHIVE as error:
        raise InputError(
            f"Cannot read a prior from {path}: {error!r}. It must be a .npy file, a prior.npz, or "
            'a torch file with a flat tensor under the key "0".'
        ) from None


def seeds_recorded_in(path: Path) -> range:
    """Those that a prior.npz was trained on. Other files record none."""
    if path.suffix != ".npz":
        return range(0)
    with reading_archive(path), path.open("rb") as file, NpzFile(file) as stored:
        first, count = (int(stored.get(key, 0)) for key in ("first_seed", "environments"))
    return range(first, first + count)
