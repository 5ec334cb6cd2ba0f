"""SAC's speed on Pendulum-v1, with Stable-Baselines3's default settings on both sides."""

import time
from collections.abc import Callable, Iterator

import stable_baselines3
import torch
from common import CORES, Figure, medians

from paddock.algos.sac import SAC
from paddock.algos.settings import SACSettings
from paddock.envs.gymnasium_chunk import gymnasium_chunks
from paddock.envs.pool import Pool
from paddock.envs.settings import EnvSettings, PoolSettings
from paddock.training.ranks import Ranks

_TASK, _STEPS = "Pendulum-v1", 300


def sac() -> Iterator[Figure]:
    """One environment in the learner's process, and a whole gradient step after each sample."""
    for threads in (1, CORES):
        yield _sac_on(threads)


def _sac_on(threads: int) -> Figure:
    settings = SACSettings(rollout_steps=_STEPS, warm_up_samples=100, threads=threads)
    chunks = gymnasium_chunks(EnvSettings(id=_TASK), PoolSettings(envs=1, chunk_size=1))
    ours = SAC(Pool.in_process(chunks), settings, 0, Ranks())
    peer = stable_baselines3.SAC(
        "MlpPolicy",
        _TASK,
        learning_rate=settings.learning_rate,
        buffer_size=settings.buffer_size,
        learning_starts=settings.warm_up_samples,
        batch_size=settings.batch_size,
        tau=settings.target_rate,
        gamma=settings.discount,
        policy_kwargs={"net_arch": list(settings.network.hidden_sizes)},
        device="cpu",
        seed=0,
    )
    torch.set_num_threads(threads)

    def rate_of(work: Callable[[], object]) -> float:
        start_s = time.perf_counter()
        work()
        return _STEPS / (time.perf_counter() - start_s)

    rate, peer_rate = medians(
        lambda: rate_of(ours.update),
        lambda: rate_of(lambda: peer.learn(_STEPS, reset_num_timesteps=False)),
    )
    unit = f"gradient steps per second on {threads} of {CORES} cores"
    return Figure("SAC", unit, rate, "Stable-Baselines3", peer_rate)
