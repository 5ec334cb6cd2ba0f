"""Which GPU a rank takes, how it is kept repeatable, and how the ranks then talk."""

import os
import warnings
from collections.abc import Sequence
from typing import Any

import torch

from paddock.config.settings import SiteSettings
from paddock.runtime import heartbeat
from paddock.runtime.gpus import least_reserved, usable_gpus, visible_gpus
from paddock.runtime.reservations import Reservations

WORTH_A_GPU = 4e7
"""Multiplications in a minibatch's forward pass. With their backward pass, that is 4 ms on a core.
Below it, launching a GPU's hundreds of kernels may cost more than it saves."""


def choose_gpu(
    site: SiteSettings, inherited: str | None, found: int, reservations: Reservations
) -> int | None:
    """torch's index of a GPU, or None for the CPU.

    `inherited` is `CUDA_VISIBLE_DEVICES`, under which torch has `found` GPUs. It numbers them from
    zero, while the site's ids and the reservations are the machine's own.
    """
    usable = usable_gpus(site, inherited, found)
    return (
        visible_gpus(inherited, found).index(least_reserved(usable, reservations))
        if usable
        else None
    )


def choose_backend(gpus: Sequence[int | None], ranks_per_node: int) -> str:
    """`gpus` has each rank's GPU index on its node. NCCL needs a separate GPU for each rank."""
    devices = {(rank // ranks_per_node, gpu) for rank, gpu in enumerate(gpus)}
    return "nccl" if None not in gpus and len(devices) == len(gpus) else "gloo"


def repeatable_gpu(index: int) -> torch.device:
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    prefer_deterministic_operations()
    torch.cuda.set_device(index)
    return torch.device("cuda", index)


def prefer_deterministic_operations() -> None:
    """An operation that has no deterministic form still runs, and the manifest then names it."""
    torch.use_deterministic_algorithms(True, warn_only=True)
    show = warnings.showwarning

    def show_and_note(message: Warning | str, *details: Any, **keywords: Any) -> None:
        if "use_deterministic_algorithms" in (text := str(message)):
            heartbeat.announce_not_repeatable(f"torch says: {text.split(', but')[0][:200]}.")
        show(message, *details, **keywords)

    warnings.showwarning = show_and_note
