"""One evolved policy, and its file: NumPy arrays and a line of JSON, with no pickle."""

import hashlib
import json
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np

from paddock.errors import InputError
from paddock.files import atomic_write, require_format
from paddock.studies.neuroevolution.policies.dense import DenseNetworks
from paddock.studies.neuroevolution.policies.design import Design, Genes

MODEL_FORMAT = 2
"""Version 1 is read too. It lacks the design's `action_mapping`."""
_LARGEST_MB = 1024


class Networks(Protocol):
    """A chunk of a population. Each member acts on so many rows in turn, with a memory for each."""

    def keep_only(self, live: np.ndarray) -> None:
        """The outputs of the other rows are never again needed."""

    def __call__(self, inputs: np.ndarray) -> np.ndarray: ...


def networks_of(design: Design, population: Sequence[Genes], rows_each: int) -> Networks:
    if design.hidden_sizes is not None:
        return DenseNetworks(design, population, rows_each)
    from paddock.studies.neuroevolution.policies.graphs import (
        GraphNetworks,  # numba is slow to load.
    )

    return GraphNetworks(design, population, rows_each)


class Model:
    """For one agent. Each of a team needs its own, for its memory."""

    def __init__(self, design: Design, genes: Genes) -> None:
        self.design, self.genes = design, genes
        self.reset()

    def reset(self) -> None:
        """Forget the last episode."""
        self._network = networks_of(self.design, [self.genes], rows_each=1)

    def act(self, observation: Any) -> Any:
        """It hides what it was trained not to see."""
        return self.design.actions_of(self._network(self.design.flatten(observation)))[0]

    def digest(self) -> str:
        parts = (self.genes[key].tobytes() for key in sorted(self.genes))
        return hashlib.sha256(b"".join(parts)).hexdigest()

    def save(self, path: Path) -> None:
        header = json.dumps({"format": MODEL_FORMAT, **self.design.plain()})
        with atomic_write(path) as file:
            np.savez(file, allow_pickle=False, design=header, **self.genes)

    @classmethod
    def load(cls, path: Path | str) -> Self:
        with Path(path).open("rb") as file:
            try:
                stored: Any
                with np.lib.npyio.NpzFile(file) as stored:
                    if sum(each.file_size for each in stored.zip.infolist()) > _LARGEST_MB * 2**20:
                        raise ValueError(f"it unpacks to more than {_LARGEST_MB} MB")
                    genes = dict(stored)
                header = json.loads(str(genes.pop("design")))
                if header["format"] != 1:
                    require_format(Path(path), header["format"], MODEL_FORMAT)
                return cls(Design.from_plain(header), genes)
            except InputError:
                raise
            except (ValueError, KeyError, zipfile.BadZipFile) as error:
                raise InputError(f"{path} is damaged, or is no evolved model: {error}") from None
