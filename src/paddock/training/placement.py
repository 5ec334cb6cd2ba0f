"""Which GPU a rank takes, and how the ranks then talk."""

from collections.abc import Sequence

from paddock.config.settings import SiteSettings
from paddock.runtime.claims import Claims
from paddock.runtime.gpus import least_claimed, usable_gpus, visible_gpus


def choose_gpu(site: SiteSettings, inherited: str | None, found: int, claims: Claims) -> int | None:
    """torch's index of a GPU, or None for the CPU.

    `inherited` is `CUDA_VISIBLE_DEVICES`, under which torch has `found` GPUs. It numbers them from
    zero, while the site's ids and the claims are the machine's own.
    """
    usable = usable_gpus(site, inherited, found)
    return visible_gpus(inherited, found).index(least_claimed(usable, claims)) if usable else None


def choose_backend(gpus: Sequence[int | None], ranks_per_node: int) -> str:
    """`gpus` has each rank's GPU index on its node. NCCL needs a separate GPU for each rank."""
    devices = {(rank // ranks_per_node, gpu) for rank, gpu in enumerate(gpus)}
    return "nccl" if None not in gpus and len(devices) == len(gpus) else "gloo"
