"""Which GPUs a process gets."""

import functools
import logging
import os
from collections.abc import Sequence
from pathlib import Path

from paddock.config.settings import SiteSettings
from paddock.errors import InputError
from paddock.runtime.reservations import Reservations
from paddock.runtime.supervisor import Supervisor

log = logging.getLogger(__name__)
# Processes and jobs spread over the GPUs first, and share them only when there are too few.
_SLOTS_PER_GPU = 1024


def reserve_gpus(site: SiteSettings, reservations: Reservations, count: int) -> list[str]:
    """The machine's ids of the least reserved ones, for a program that paddock only starts."""
    usable = _usable_here(site)
    if 0 < len(usable) < count:
        raise InputError(
            f"A program asks for {count} GPUs, but it can use only {', '.join(usable)}. "
            "Ask for fewer, or name more in site.gpus."
        )
    taken: list[str] = []
    while usable and len(taken) < count:
        taken.append(least_reserved([each for each in usable if each not in taken], reservations))
    return sorted(taken, key=usable.index)


def wait_for_gpu_slot(supervisor: Supervisor, name: str) -> list[str]:
    """For the simulator `name`: one GPU that has fewer than its share, or none if there are none.

    The site's ids count even where no GPU shows, as it may be a container that has the driver.
    """
    site = supervisor.site
    if not (ids := _usable_here(site) or (site.gpus if site.device != "cpu" else None)):
        return []
    reserve = functools.partial(supervisor.reservations.gpu, ids, site.simulators_per_gpu)
    if not (gpu := reserve()):
        log.info("%s waits for a GPU with room (site.simulators_per_gpu).", name)
        supervisor.announce("waiting", name)
        gpu = supervisor.wait_until(reserve)
    supervisor.announce("placed", name, gpu=gpu)
    return [gpu]


def _usable_here(site: SiteSettings) -> list[str]:
    inherited = os.getenv("CUDA_VISIBLE_DEVICES")
    found = len(inherited.split(",")) if inherited else 0
    if inherited is None:
        found = len(list(Path("/dev").glob("nvidia[0-9]*")))
    return usable_gpus(site, inherited, found)


def least_reserved(gpus: Sequence[str], reservations: Reservations) -> str:
    return reservations.gpu(gpus, _SLOTS_PER_GPU) or gpus[0]


def visible_gpus(inherited: str | None, found: int) -> list[str]:
    """`inherited` is `CUDA_VISIBLE_DEVICES`, under which `found` GPUs show."""
    names = range(found) if inherited is None else inherited.split(",")[:found]
    return [str(name).strip() for name in names]


def usable_gpus(site: SiteSettings, inherited: str | None, found: int) -> list[str]:
    """Those of the visible ones that the site allows. None means the CPU."""
    if site.device == "cpu" or (site.device == "auto" and not found):
        return []
    visible = visible_gpus(inherited, found)
    if usable := [name for name in site.gpus or visible if name in visible]:
        return usable
    where = "" if inherited is None else f" under CUDA_VISIBLE_DEVICES={inherited}"
    if visible:
        raise InputError(
            f"site.gpus is {', '.join(site.gpus or ())}, but the GPUs{where} are "
            f"{', '.join(visible)}. Name some of those, or leave it unset."
        )
    raise InputError(f"site.device is cuda, but there is no GPU{where}. Set it to auto or cpu.")
