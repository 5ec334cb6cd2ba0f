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
    """For ranks on these GPUs, each by its index on the rank's node. NCCL cannot run two on one."""
    places = {(rank // ranks_per_node, gpu) for rank, gpu in enumerate(gpus)}
    return "nccl" if None not in gpus and len(places) == len(gpus) else "gloo"
