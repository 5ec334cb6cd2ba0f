"""A network's forward and backward passes, with the rows shared among threads.

That is faster than torch's threads, which synchronise after every small operation and then spin on
the simulators' cores. The loss between the passes still sees all rows at once.
"""

import functools
import itertools
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
from torch import Tensor

from paddock.errors import InputError


@functools.cache
def _helpers(count: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(count, "learner", torch.set_num_threads, (1,))


def _map(work: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    """The calling thread takes the first item."""
    others = [_helpers(len(items) - 1).submit(work, each) for each in items[1:]]
    return [work(items[0]), *(each.result() for each in others)]


class ThreadedPass:
    def __init__(
        self, forward: Callable[[slice], Sequence[Tensor]], rows: int, threads: int
    ) -> None:
        ends = sorted({rows * each // threads for each in range(threads + 1)})
        self._shares = list(itertools.starmap(slice, itertools.pairwise(ends)))
        self._by_thread = _map(forward, self._shares)
        self.outputs = self._by_thread[0]
        if len(self._shares) > 1:
            joined = (
                torch.cat([e.detach() for e in parts])
                for parts in zip(*self._by_thread, strict=True)
            )
            self.outputs = [each.requires_grad_() for each in joined]

    def backward(self, loss: Tensor, weights: Sequence[Tensor], share: float = 1.0) -> None:
        """Add that `share` of the gradient to each weight's `grad`.

        The loss may also use the weights apart from the outputs.
        """
        if not (isinstance(loss, Tensor) and loss.numel() == 1 and loss.requires_grad):
            raise InputError(
                "The loss must be a tensor of one number that depends on the network, such as a "
                f"mean(), but it is {getattr(loss, 'shape', loss)}."
            )
        leaves = self.outputs if len(self._shares) > 1 else []
        found = torch.autograd.grad(loss * share, [*leaves, *weights], allow_unused=True)
        used = [(at, pull) for at, pull in enumerate(found[: len(leaves)]) if pull is not None]

        def of_share(thread: int) -> Iterable[Tensor | None]:
            outputs = [self._by_thread[thread][at] for at, _ in used]
            pulls = [pull[self._shares[thread]] for _, pull in used]
            return torch.autograd.grad(outputs, weights, pulls, allow_unused=True)

        by_thread = _map(of_share, range(len(self._shares))) if used else []
        for weight, *parts in zip(weights, found[len(leaves) :], *by_thread, strict=True):
            given = [each for each in (weight.grad, *parts) if each is not None]
            total = functools.reduce(torch.add, given) if given else torch.zeros_like(weight)
            # The fused optimiser requires it to be contiguous.
            weight.grad = total.contiguous()
