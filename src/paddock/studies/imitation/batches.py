"""Training batches from the mapped samples. A batch depends only on its number and the seed."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from paddock.seeds import stream
from paddock.studies.imitation.kinds import LOADERS_FOR_A_GPU
from paddock.studies.imitation.samples import LABEL, Samples


class Batch(NamedTuple):
    images: Tensor
    speeds_mps: Tensor
    directions: Tensor
    controls: Tensor

    def to(self, device: torch.device) -> "Batch":
        return Batch(*(part.to(device, non_blocking=True) for part in self))


def side_steer(yaws_deg: np.ndarray, speeds_mps: np.ndarray) -> np.ndarray:
    """To add to the label of a camera that looks aside, as if the car did: the original's rule."""
    speeds_kmh = 3.6 * np.abs(speeds_mps)
    return (-6 / np.pi * np.arctan(6 * np.radians(yaws_deg) / (speeds_kmh + 0.05))).clip(-0.3, 0.3)


class Batches:
    """`rounds` has the samples of each round, and `entries` are those of a buffer."""

    def __init__(
        self, rounds: Sequence[Samples], entries: np.ndarray, size: int, seed: int
    ) -> None:
        self._rounds, self._entries, self._size, self._seed = rounds, entries, size, seed

    def __getitem__(self, number: int) -> Batch:
        rng = stream(self._seed, "batch", number)
        cameras = rng.integers(len(self._rounds[0].cameras), size=self._size)
        return self.gather(rng.choice(self._entries, self._size), cameras)

    def gather(self, entries: np.ndarray, cameras: np.ndarray) -> Batch:
        first = self._rounds[0]
        images = np.empty((len(entries), *first.images.shape[2:]), np.uint8)
        labels = np.empty(len(entries), LABEL)
        for number, samples in enumerate(self._rounds):
            frames = entries["frame"][rows := entries["round"] == number]
            images[rows], labels[rows] = (
                samples.images[frames, cameras[rows]],
                samples.labels[frames],
            )
        controls, speeds_mps = labels["expert"].copy(), labels["speed_mps"].copy()
        controls[:, 0] += side_steer(first.yaws_deg[cameras], speeds_mps)
        parts = images, speeds_mps, labels["direction"].astype(np.int64), controls.clip(-1, 1)
        return Batch(*map(torch.from_numpy, parts))


def loaded(batches: Batches, numbers: range, device: torch.device) -> Iterator[Batch]:
    """For a GPU, threads gather them ahead, and they are copied from pinned memory.

    NumPy copies without Python's lock. Processes would need /dev/shm, and would die of the signal
    on which the learner saves.
    """

    def pinned(number: int) -> Batch:
        torch.cuda.set_device(device)  # A new thread starts on the first GPU.
        return Batch(*(part.pin_memory() for part in batches[number]))

    found = (
        prefetched(pinned, numbers) if device.type == "cuda" else map(batches.__getitem__, numbers)
    )
    return (batch.to(device) for batch in found)


def prefetched(load: Callable[[int], Batch], numbers: range) -> Iterator[Batch]:
    with ThreadPoolExecutor(LOADERS_FOR_A_GPU) as threads:
        ahead: deque[Future[Batch]] = deque()
        for number in numbers:
            ahead.append(threads.submit(load, number))
            if len(ahead) > 2 * LOADERS_FOR_A_GPU:
                yield ahead.popleft().result()
        yield from (each.result() for each in ahead)
