"""A learner's memory. What cannot fit is refused before the machine swaps or the run is killed."""

import ctypes
import weakref
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import psutil
import torch

from paddock.algos.agent import Agent
from paddock.errors import InputError
from paddock.training.ranks import Ranks

_CGROUPS = Path("/sys/fs/cgroup")
# Gradients of the activations come on top of those that are kept for them.
_BACKWARD_MARGIN = 1.5
# From glibc's malloc.h.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def keep_freed_memory() -> None:
    """Every minibatch needs the same large arrays again.

    Handing them back to the kernel in between costs page faults that outweigh the arithmetic.
    """
    set_option = ctypes.CDLL(None).mallopt
    set_option(_M_TRIM_THRESHOLD, 2**30)
    set_option(_M_MMAP_THRESHOLD, 2**30)
    set_option(_M_ARENA_MAX, 1)  # Threads' own arenas heed neither.


def memory_limit_bytes() -> int:
    """The machine's memory, or less if a scheduler or container has set a limit."""
    limits = [psutil.virtual_memory().total]
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controller, group = line.split(":", 2)
        name = {"": "memory.max", "memory": "memory.limit_in_bytes"}.get(controller)
        for each in (Path(group), *Path(group).parents) if name else ():
            file = Path(f"{_CGROUPS / controller}{each}/{name}")
            if file.exists() and (text := file.read_text().strip()).isdigit():
                limits.append(int(text))
    return min(limits)


def working_bytes_per_sample(agent: Agent) -> float:
    """The memory of a backward pass, measured on the network itself, which may be the user's."""

    def kept_bytes(samples: int) -> int:
        kept: dict[int, torch.UntypedStorage] = {}

        def keep(tensor: torch.Tensor) -> torch.Tensor:
            kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage()
            return tensor

        with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
            agent.policy_step(agent.features(agent.blank_rows(samples)), agent.blank_state(samples))
        return sum(storage.nbytes() for storage in kept.values())

    hidden_in_critics = 2 * 4 * sum(agent.settings.hidden_sizes)
    activations = (kept_bytes(4) - kept_bytes(2)) / 2 + hidden_in_critics
    return agent.layout.row_bytes + _BACKWARD_MARGIN * activations


def pinned(rows: np.ndarray) -> torch.Tensor:
    """The same memory, which a GPU can now read without the CPU's help."""
    tensor, cuda = torch.from_numpy(rows), torch.cuda.cudart()
    torch.cuda.check_error(int(cuda.cudaHostRegister(tensor.data_ptr(), rows.nbytes, 0)))
    weakref.finalize(rows, cuda.cudaHostUnregister, tensor.data_ptr())
    return tensor


def fits_on_gpu(ranks: Ranks, size_bytes: float) -> bool:
    """For a rollout or a buffer. It may take two thirds, and leave the rest to the networks."""
    return ranks.device.type == "cuda" and size_bytes < 2 / 3 * _share_of_gpu_bytes(ranks)


def _share_of_gpu_bytes(ranks: Ranks) -> float:
    """Other jobs may have taken some of it."""
    free, total = torch.cuda.mem_get_info(ranks.device)
    return min(total / ranks.count_on_device, free + torch.cuda.memory_reserved(ranks.device))


def require_room(ranks: Ranks, stored: Mapping[str, float], working: Mapping[str, float]) -> None:
    """Both map a description and remedy to one rank's bytes. `working` is on its device."""
    if fits_on_gpu(ranks, sum(stored.values())):
        stored, working = {}, {**stored, **working}
    if ranks.device.type == "cuda":
        total_bytes = torch.cuda.get_device_properties(ranks.device).total_memory
        _require(working, ranks.count_on_device, total_bytes, f"GPU {ranks.device.index}")
        working = {}
    _require({**stored, **working}, ranks.count_here, memory_limit_bytes(), "this machine")


def _require(needs: Mapping[str, float], ranks: int, limit_bytes: int, where: str) -> None:
    if (total_bytes := ranks * sum(needs.values())) > limit_bytes:
        parts = "; ".join(
            f"{ranks * size / 2**30:,.1f} GiB for {what}" for what, size in needs.items()
        )
        raise InputError(
            f"Training needs {total_bytes / 2**30:,.1f} GiB of memory, and {where} allows "
            f"{limit_bytes / 2**30:,.1f}: {parts}."
        )
