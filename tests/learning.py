"""Learners on small pools in the test's own process."""

from paddock.algos.ppo import PPO
from paddock.algos.sac import SAC
from paddock.algos.settings import PPOSettings, SACSettings
from paddock.algos.training import Training
from paddock.config.settings import SiteSettings
from paddock.envs.gymnasium_chunk import gymnasium_chunks
from paddock.envs.pool import Pool
from paddock.envs.settings import EnvSettings, PoolSettings
from paddock.training.checkpointer import Checkpointer
from paddock.training.ranks import Ranks


def make_pool(env_id, envs):
    pool = PoolSettings(envs=envs, chunk_size=min(envs, 4))
    env = EnvSettings(id=env_id) if isinstance(env_id, str) else env_id
    return Pool.in_process(gymnasium_chunks(env, pool))


def make_ppo(env_id, envs=8, seed=0, ranks=None, **settings):
    settings = PPOSettings.parse({"rollout_steps": 32, **settings})
    return PPO(make_pool(env_id, envs), settings, seed, ranks or Ranks())


def make_sac(env_id, envs=4, seed=0, ranks=None, **settings):
    small = {
        "rollout_steps": 16,
        "warm_up_samples": 32,
        "batch_size": 64,
        "gradient_steps_per_sample": 0.25,
        "network": {"hidden_sizes": [32, 32]},
    }
    return SAC(make_pool(env_id, envs), SACSettings.parse(small | settings), seed, ranks or Ranks())


def checkpointer_of(learner, folder):
    return Checkpointer(Training(learner), folder, SiteSettings(checkpoints_kept=2), learner.ranks)


def trained(learner):
    while learner.updates < learner.total_updates:
        learner.update()
    return learner.agent
