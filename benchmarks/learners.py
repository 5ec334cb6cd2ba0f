"""The learners beside Stable-Baselines3's, with the same settings on both sides."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

import gymnasium as gym
import numpy as np
import sb3_contrib
import stable_baselines3
import torch
from common import CORES, Figure, medians
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

from paddock.algos.runner import Runner
from paddock.algos.settings import PPOSettings, SACSettings
from paddock.config.compose import compose
from paddock.envs.environments import make_env
from paddock.envs.gymnasium_chunk import gymnasium_chunks
from paddock.envs.pool import Pool
from paddock.envs.settings import EnvSettings, PoolSettings
from paddock.seeds import episode_seed
from paddock.studies.gymnasium.episodes import play_episode
from paddock.studies.gymnasium.policies import Policy, trained_policy
from paddock.studies.gymnasium.settings import GymnasiumSettings
from paddock.training.ranks import Ranks

_TASK, _STEPS = "Pendulum-v1", 300
_TEST_EPISODES = 20


def sac() -> Iterator[Figure]:
    """One environment in the learner's process, and a whole gradient step after each sample."""
    for threads in (1, CORES):
        yield _sac_on(threads)


def _sac_on(threads: int) -> Figure:
    settings = SACSettings(rollout_steps=_STEPS, warm_up_samples=100, threads=threads)
    chunks = gymnasium_chunks(EnvSettings(id=_TASK), PoolSettings(envs=1, chunk_size=1))
    ours = Runner(Pool.in_process(chunks), settings, 0, Ranks())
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


def recurrent() -> Iterator[Figure]:
    """One whole training of `CartPole_memory` each, with an LSTM, as sb3-contrib has no GRU."""
    composed = compose(Path("config"), "CartPole_memory", "algo.network.recurrent=lstm seed=1")
    settings = GymnasiumSettings.parse(composed)
    algo, start_s = settings.algo, time.process_time()
    assert isinstance(algo, PPOSettings)
    pool = Pool.in_process(gymnasium_chunks(settings.env, settings.pool))
    ours = Runner(pool, algo, settings.seed, Ranks())
    while ours.envs.samples < ours.total_samples:
        ours.update()
    rate, start_s = ours.total_samples / (time.process_time() - start_s), time.process_time()
    peer = _recurrent_peer(settings, algo).learn(ours.total_samples)
    peer_rate = ours.total_samples / (time.process_time() - start_s)

    def peers_policy(_: int) -> Policy:
        state = None

        def act(observation: np.ndarray, _: object) -> Any:
            nonlocal state
            action, state = peer.predict(
                peer.env.normalize_obs(observation), state, deterministic=True
            )
            return action

        return act

    with make_env(settings.env) as env:
        seeds = [episode_seed(1, "evaluation", index) for index in range(_TEST_EPISODES)]
        score, peer_score = (
            fmean(play_episode(env, policy, seed)["return"] for seed in seeds)
            for policy in (trained_policy(ours.agent), peers_policy)
        )
    yield Figure("recurrent PPO", "samples per CPU-second", rate, "sb3-contrib", peer_rate)
    yield Figure("its return", f"over {_TEST_EPISODES} episodes", score, "sb3-contrib", peer_score)


def _recurrent_peer(settings: GymnasiumSettings, algo: PPOSettings) -> Any:
    def make() -> gym.Env:
        env, shown = gym.make(settings.env.id), ~np.isin(np.arange(4), settings.env.hidden)
        return gym.wrappers.TransformObservation(env, lambda seen: seen * shown, None)

    return sb3_contrib.RecurrentPPO(
        "MlpLstmPolicy",
        VecNormalize(DummyVecEnv([make] * settings.pool.envs), gamma=algo.discount),
        learning_rate=lambda left: left * algo.learning_rate,
        n_steps=algo.rollout_steps,
        batch_size=algo.rollout_steps * settings.pool.envs // algo.minibatches,
        n_epochs=algo.epochs,
        gamma=algo.discount,
        gae_lambda=algo.gae_lambda,
        ent_coef=algo.entropy_weight,
        vf_coef=algo.value_weight / 2,
        policy_kwargs={
            "lstm_hidden_size": algo.network.recurrent_size,
            "net_arch": list(algo.network.hidden_sizes),
        },
        device="cpu",
        seed=settings.seed,
    )
