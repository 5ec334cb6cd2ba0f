"""Which GPU a rank takes, and how the ranks then talk."""

from collections.abc import Sequence

from paddock.experiment.errors import InputError
from paddock.experiment.settings import SiteSettings
from paddock.supervisor.claims import Claims

# Ranks and jobs spread over the GPUs first, and share them only when there are too few.
_SLOTS_PER_GPU = 1024


def choose_gpu(site: SiteSettings, inherited: str | None, found: int, claims: Claims) -> int | None:
    """torch's index of a GPU, or None for the CPU.

    `inherited` is `CUDA_VISIBLE_DEVICES`, under which torch has `found` GPUs. It numbers them from
    zero, while the site's ids and the claims are the machine's own.
    """
    if site.device == "cpu" or (site.device == "auto" and not found):
        return None
    names = range(found) if inherited is None else inherited.split(",")[:found]
    visible = [str(name).strip() for name in names]
    if usable := [name for name in site.gpus or visible if name in visible]:
        return visible.index(claims.gpu(usable, _SLOTS_PER_GPU) or usable[0])
    where = "" if inherited is None else f" under CUDA_VISIBLE_DEVICES={inherited}"
    if visible:
        raise InputError(
            f"site.gpus is {', '.join(site.gpus or ())}, but the GPUs{where} are "
            f"{', '.join(visible)}. Name some of those, or leave it unset."
        )
    raise InputError(f"site.device is cuda, but torch finds no GPU{where}. Set it to auto or cpu.")


def choose_backend(gpus: Sequence[int | None], ranks_per_node: int) -> str:
    """For ranks on these GPUs, each by its index on the rank's node. NCCL cannot run two on one."""
    places = {(rank // ranks_per_node, gpu) for rank, gpu in enumerate(gpus)}
    return "nccl" if None not in gpus and len(places) == len(gpus) else "gloo"
