"""The learner's processes, which torchrun starts. With just one, nothing is communicated."""

import contextlib
import math
import os
from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import Any, Self

import torch
import torch.distributed as dist
from torch import Tensor

from paddock.config.settings import SiteSettings
from paddock.runtime import heartbeat
from paddock.runtime.messages import decode, encode
from paddock.runtime.reservations import Reservations
from paddock.training.placement import WORTH_A_GPU, choose_backend, choose_gpu, repeatable_gpu

# The ranks share their heartbeats. If one freezes, the others soon wait for it in silence, and the
# supervisor replaces them all. So a wait needs no deadline of its own.
_NO_DEADLINE = timedelta(days=30)
STORE_VARIABLE = "PADDOCK_RANKS_FILE"
"""Names the ranks' rendezvous file, if all are on one node."""


class Ranks:
    def __init__(self) -> None:
        self.index, self.count, self.device = 0, 1, torch.device("cpu")
        self.count_here = 1
        """The ranks on this node. Every node has the same number, with consecutive indices."""
        self.count_on_device = 1
        self._site, self._reservations = SiteSettings(device="cpu"), Reservations()
        self._store: Any = None
        self._for_tensors: dist.ProcessGroup | None = None

    @classmethod
    @contextlib.contextmanager
    def joined(cls, count: int, site: SiteSettings) -> Iterator[Self]:
        ranks = cls()
        ranks._site = site
        if count > 1:
            ranks.index, ranks.count = int(os.environ["RANK"]), count
            ranks.count_here, ranks._store = int(os.environ["LOCAL_WORLD_SIZE"]), _open_store()
            dist.init_process_group(
                "gloo",
                store=ranks._store,
                rank=ranks.index,
                world_size=ranks.count,
                timeout=_NO_DEADLINE,
            )
        yield ranks
        if ranks.count > 1:
            dist.destroy_process_group()
        ranks._reservations.release()

    def take_device(self, multiplications: float = math.inf) -> torch.device:
        """For a network with so many `multiplications` in the forward pass of a minibatch."""
        site, found = self._site, torch.cuda.device_count()
        if site.device == "auto" and found and multiplications < WORTH_A_GPU:
            reason = "The network is so small that it stays on the CPU. site.device=cuda moves it."
            heartbeat.announce("small_network", warning=reason)
            found = 0
        gpu = choose_gpu(site, os.getenv("CUDA_VISIBLE_DEVICES"), found, self._reservations)
        backend = choose_backend(self.gather(gpu), self.count_here)
        if gpu is not None:
            self.device = repeatable_gpu(gpu)
        self.count_on_device = self.gather_here(gpu).count(gpu)
        if self.count > 1 and backend == "nccl":
            self._for_tensors = dist.new_group(backend=backend, timeout=_NO_DEADLINE)
        heartbeat.announce("placed", rank=self.index, device=str(self.device), backend=backend)
        return self.device

    @property
    def is_first(self) -> bool:
        """The rank that logs and writes the results."""
        return self.index == 0

    def gather_here(self, value: Any) -> list[Any]:
        """The values of this node's ranks. All ranks must call it."""
        return self.gather(value)[self.index - self.index % self.count_here :][: self.count_here]

    def sum(self, tensor: Tensor) -> Tensor:
        """Sum `tensor` over the ranks, in place."""
        if self.count > 1:
            dist.all_reduce(tensor, group=self._for_tensors if tensor.is_cuda else None)
        return tensor

    def moments(self, rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The count, mean and variance of all ranks' rows together."""
        rows = rows.double()
        count = self.sum(rows.new_full((), len(rows)))
        mean = self.sum(rows.sum(0)) / count
        return count, mean, self.sum((rows - mean).square().sum(0)) / count

    def average(self, gradients: Sequence[Tensor]) -> None:
        """Average `gradients` over the ranks, in place and in one message."""
        if self.count > 1:
            total = self.sum(torch.cat([each.flatten() for each in gradients])) / self.count
            for each, mean in zip(
                gradients, total.split([g.numel() for g in gradients]), strict=True
            ):
                each.copy_(mean.view_as(each))

    def gather(self, value: Any) -> list[Any]:
        """Every rank's arrays and JSON values, in order. torch's gather would use pickle."""
        if self.count == 1:
            return [value]
        own = torch.frombuffer(bytearray(encode(value)), dtype=torch.uint8)
        sizes = torch.zeros(self.count, dtype=torch.int64)
        sizes[self.index] = len(own)
        dist.all_reduce(sizes)
        padded = [own.new_zeros(int(sizes.max())) for _ in range(self.count)]
        dist.all_gather(padded, torch.cat([own, own.new_zeros(len(padded[0]) - len(own))]))
        return [decode(each.numpy().tobytes()) for each in padded]

    def report_done(self, task: str, enough_share: float) -> None:
        """Does not block. Once over `enough_share` of the ranks report, `enough_done` is true."""
        if self._store and self._store.add(task, 1) > enough_share * self.count:
            self._store.set(f"enough {task}", "")

    def enough_done(self, task: str) -> bool:
        return self._store is not None and self._store.check([f"enough {task}"])


def _open_store() -> Any:
    if path := os.getenv(STORE_VARIABLE):
        return dist.FileStore(path, -1)  # type: ignore[attr-defined]
    of_torchrun, *_ = next(dist.rendezvous("env://", timeout=_NO_DEADLINE))  # type: ignore[attr-defined]
    return dist.PrefixStore("paddock", of_torchrun)  # type: ignore[attr-defined]
