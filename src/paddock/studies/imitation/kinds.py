"""The kinds of step of a collection, and of the rounds of imitation."""

from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel

from paddock.store.plans import Kind
from paddock.store.steps import Step
from paddock.studies.imitation.settings import Method

LOADERS_FOR_A_GPU = 4


class Driving(BaseModel):
    uses_gpu: bool


class Collecting(Driving):
    collector: int
    """Its place among those that share the dataset."""
    redraws: int


class Decoding(BaseModel):
    given_data: Path | None = None
    """The `training.data`, if it reads that and not an inventory's episodes."""


COLLECT = Kind("collect", ("routes", "policy"), (), Collecting)
INVENTORY: Kind[Any] = Kind("inventory", ("routes", "policy"), ("episodes.json",))
SAMPLES = Kind("samples", ("inventory",), ("images.bin", "labels.bin"), Decoding)
BUFFER: Kind[Any] = Kind("buffer", ("samples", "buffer"), ("buffer.npy",))
IMITATE: Kind[Any] = Kind("imitate", ("samples", "buffer", "policy"), ("model_final.pth",))
NOCRASH = Kind("nocrash", ("routes", "policy"), ("records.json",), Driving)
ROUND: Kind[Any] = Kind("round", get_args(Method), ("round_{round}.json",))
COMPARE: Kind[Any] = Kind(
    "compare",
    ("rounds", "expert", "blind", "validation", "ensembles"),
    ("model_final.pth", "records.json"),
)


def episodes_folder(step: Step) -> Path:
    """Of a collector or an inventory."""
    assert step.dataset
    return step.dataset.folder


def round_file(step: Step) -> Path:
    return step.folder / f"round_{step.settings['round']}.json"
