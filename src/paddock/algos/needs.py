"""What a training needs of each node, from its settings alone. Imports no torch."""

from typing import NamedTuple

from paddock.algos.choice import LearningSettings
from paddock.algos.settings import AlgoSettings, PPOSettings, SACSettings
from paddock.store.needs import GPU_SPEED_UP, Needs, expects_gpus

# A process with its libraries. CUDA's take gigabytes more.
_RANK_MB, _CUDA_RANK_MB, _SIMULATOR_MB, _SUPERVISOR_MB = 700, 4000, 300, 200
# An observation's bytes become floats, and a backward pass keeps about as much again twice.
_WORKING_PER_BYTE, _WORKING_PER_SAMPLE_BYTES = 14, 8000
# On one slow core.
_LEARNING_S_PER_BYTE, _GRADIENT_STEP_S, _MINIBATCH_S = 3e-8, 0.05, 0.009
_IMAGE_BYTES = 10_000


class SampleCost(NamedTuple):
    """A study's guess at one step of one environment."""

    observation_bytes: int
    simulation_s: float
    server_mb: float = 0
    """Of a server that each chunk has to itself, with a process and a core."""
    server_needs_gpu: bool = False

    @property
    def total_s(self) -> float:
        """With the network's work on it."""
        return self.simulation_s + self.observation_bytes * _LEARNING_S_PER_BYTE


def minibatch_size(algo: AlgoSettings, envs_of_rank: int, ranks: int) -> int:
    """The samples in one rank's optimiser step."""
    rollout = algo.rollout_steps * envs_of_rank
    if isinstance(algo, PPOSettings):
        return rollout // algo.minibatches
    return algo.batch_size // ranks if hasattr(algo, "batch_size") else rollout


def _speed_up(cost: SampleCost) -> float:
    """A small network waits for the launches of its kernels, so only images gain much."""
    return GPU_SPEED_UP if cost.observation_bytes > _IMAGE_BYTES else 1


def training_needs(settings: LearningSettings, cost: SampleCost, validates: bool = False) -> Needs:
    algo, pool, site = settings.algo, settings.pool, settings.site
    ranks, on_gpus = algo.rank_count(pool.chunks), expects_gpus(site)
    ranks_here, chunks_here = ranks // site.nodes, pool.chunks // site.nodes
    sample_s = cost.total_s
    if isinstance(algo, SACSettings):
        stored, in_use = min(algo.buffer_size, 2 * algo.total_samples), 2 * algo.batch_size
        sample_s += algo.gradient_steps_per_sample * _GRADIENT_STEP_S
    elif isinstance(algo, PPOSettings):
        stored = algo.rollout_steps * pool.envs
        in_use = stored // (algo.minibatches * algo.accumulation_steps)
        sample_s += _MINIBATCH_S * algo.epochs * algo.minibatches / stored
    else:  # The user's is taken to make a gradient step for each step of the environments.
        in_use = algo.rollout_steps * pool.envs
        stored = min(getattr(algo, "buffer_size", in_use), 2 * algo.total_samples)
        sample_s += _GRADIENT_STEP_S / pool.envs
    stored_mb = stored * cost.observation_bytes / 2**20
    working_bytes = _WORKING_PER_BYTE * cost.observation_bytes + _WORKING_PER_SAMPLE_BYTES
    working_mb = in_use * (cost.observation_bytes if on_gpus else working_bytes) / 2**20

    # Unless the site fixes their number, there is a simulator for each core that the job gets.
    simulator_mb = site.simulator_memory_mb or _SIMULATOR_MB
    most_workers = site.workers_for(chunks_here, chunks_here, ranks_here)
    sure_workers = most_workers if site.workers else ranks_here
    if cost.server_mb:
        simulator_mb += cost.server_mb
        most_workers = sure_workers = chunks_here
        sample_s -= cost.simulation_s * (1 - ranks / pool.chunks)  # They step side by side.
    elif on_gpus:  # Then the workers set the pace, unless the network does.
        learning_s = (sample_s - cost.simulation_s) / _speed_up(cost)
        sample_s = learning_s + cost.simulation_s * ranks_here / most_workers
    processes_mb = ranks_here * (_CUDA_RANK_MB if on_gpus else _RANK_MB) + _SUPERVISOR_MB
    return Needs(
        memory_mb=processes_mb
        + validates * (_RANK_MB + cost.server_mb)
        + sure_workers * simulator_mb
        + (stored_mb + working_mb) / site.nodes,
        memory_per_core_mb=0 if sure_workers == most_workers else simulator_mb,
        minutes=algo.total_samples * sample_s / ranks / 60,
        cores=max(most_workers, ranks_here * algo.threads),
        busy_cores=ranks,
        gpus=ranks_here if on_gpus else int(cost.server_needs_gpu),
        nodes=site.nodes,
        disk_mb=100 + (0 if isinstance(algo, PPOSettings) else stored_mb),
    )
