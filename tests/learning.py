"""Learners on small pools in the test's own process."""

from paddock.algos.choice import parse_algo
from paddock.algos.runner import Runner
from paddock.algos.training import Training
from paddock.config.settings import SiteSettings
from paddock.envs.gymnasium_chunk import gymnasium_chunks
from paddock.envs.pool import Pool
from paddock.envs.settings import EnvSettings, PoolSettings
from paddock.training.checkpointer import Checkpointer
from paddock.training.checkpoints import hash_weights
from paddock.training.ranks import Ranks


def make_pool(env_id, envs):
    pool = PoolSettings(envs=envs, chunk_size=min(envs, 4))
    env = EnvSettings(id=env_id) if isinstance(env_id, str) else env_id
    return Pool.in_process(gymnasium_chunks(env, pool))


def make_runner(env_id, envs=8, seed=0, ranks=None, start=None, **settings):
    algo = parse_algo({"rollout_steps": 32, **settings})
    return Runner(make_pool(env_id, envs), algo, seed, ranks or Ranks(), start)


def make_ppo(env_id, envs=8, **settings):
    return make_runner(env_id, envs, **{"name": "ppo", **settings})


def make_sac(env_id, envs=4, **settings):
    small = {
        "name": "sac",
        "rollout_steps": 16,
        "warm_up_samples": 32,
        "batch_size": 64,
        "gradient_steps_per_sample": 0.25,
        "network": {"hidden_sizes": [32, 32]},
    }
    return make_runner(env_id, envs, **small | settings)


def make_td3(env_id="Pendulum-v1", envs=2, **settings):
    small = {
        "name": "examples.td3:TD3",
        "warm_up_samples": 16,
        "batch_size": 16,
        "critic_width": 16,
    }
    small |= {"rollout_steps": 16, "total_samples": 160, "network": {"hidden_sizes": [16]}}
    return make_runner(env_id, envs, **small | settings)


def checkpointer_of(runner, folder):
    return Checkpointer(Training(runner), folder, SiteSettings(checkpoints_kept=2), runner.ranks)


def trained(runner):
    while runner.envs.samples < runner.total_samples:
        runner.update()
    return runner.agent


def digest_of(runner):
    return hash_weights(trained(runner).state_dict())


def resumes_exactly(make, folder, after=2):
    """Whether a new runner that takes up a checkpoint ends with the weights of the first."""
    first = make()
    for _ in range(after):
        first.update()
    (checkpointer := checkpointer_of(first, folder)).capture()
    checkpointer.save()
    second = make()
    assert checkpointer_of(second, folder).resume()
    assert second.envs.samples == first.envs.samples < first.total_samples
    return digest_of(first) == digest_of(second)
