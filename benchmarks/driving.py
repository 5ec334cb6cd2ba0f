"""The driving study's speed."""

import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import envpool
import numpy as np
import torch
from common import CORES, Figure, medians, plan_driving
from sb3_peer import make_peer

from paddock.algos.job import chunks_of
from paddock.algos.runner import Runner
from paddock.algos.settings import PPOSettings
from paddock.driving.env import DrivingVectorEnv
from paddock.driving.settings import BirdsEyeSettings
from paddock.envs.launch import add_workers
from paddock.envs.pool import Pool
from paddock.runtime.supervisor import Supervisor
from paddock.store.steps import RESULTS
from paddock.training.ranks import Ranks

_UPDATES_PER_ROUND = 6


def simulator() -> Iterator[Figure]:
    """Replays the expert's actions, so that the ego meets junctions and queues."""
    train, settings = plan_driving(RESULTS)
    worlds, steps = settings.pool.chunk_size, 200
    envs = [
        DrivingVectorEnv(
            town=[folder] * worlds, autoreset_mode="SameStep", **train.settings["traffic"]
        )
        for folder in train.after["routes"]
    ]
    for env in envs:
        env.reset(seed=0)

    def ours() -> float:
        spent_s = 0.0
        for env in envs:
            before, actions = env.snapshot(), []
            for _ in range(steps):
                actions.append(env.simulator.expert_actions())
                env.step(actions[-1])
            env.restore(before)
            start_s = time.process_time()
            for each in actions:
                env.step(each)
            spent_s += time.process_time() - start_s
        return len(envs) * steps * worlds / spent_s

    highway = envpool.make("highway-v0", "gymnasium", num_envs=worlds, num_threads=1)
    highway.reset()
    ticks_per_step = highway.config["simulation_frequency"] // highway.config["policy_frequency"]

    def peer() -> float:
        keep_lane, start_s = np.ones(worlds, np.int32), time.process_time()
        for _ in range(10):
            highway.step(keep_lane)
        return 10 * worlds * ticks_per_step / (time.process_time() - start_s)

    rate, peer_rate = medians(ours, peer)
    yield Figure("simulator", "physics ticks per CPU-second", rate, "EnvPool highway-v0", peer_rate)


def views() -> Iterator[Figure]:
    """Beside the least that any renderer must do, which is to fill that many bytes."""
    train, _ = plan_driving(RESULTS)
    stages = [folder for folder in train.after["routes"] for _ in range(4)]
    env, full = DrivingVectorEnv(town=stages, autoreset_mode="SameStep"), BirdsEyeSettings()
    env.reset(seed=0)
    shape = env.simulator.birds_eye_views(full).shape

    def rate_of(draw: Callable[[], object]) -> float:
        spent_s = 0.0
        for _ in range(50):
            for _ in range(10):
                env.step(env.simulator.expert_actions())
            start_s = time.process_time()
            draw()
            spent_s += time.process_time() - start_s
        return 50 * env.num_envs / spent_s

    rate, peer_rate = medians(
        lambda: rate_of(lambda: env.simulator.birds_eye_views(full)),
        lambda: rate_of(lambda: np.ones(shape, np.uint8)),
    )
    yield Figure(
        "bird's-eye view", "of 10x256x256 per CPU-second", rate, "only filling them", peer_rate
    )


def training() -> Iterator[Figure]:
    train, settings = plan_driving(RESULTS)
    assert isinstance(settings.algo, PPOSettings)
    chunks = chunks_of(train)
    towns = [town for chunk in chunks for town in chunk.arguments["town"]]
    env = DrivingVectorEnv(town=towns, autoreset_mode="SameStep", **settings.traffic.plain())
    peer = make_peer(env, settings.algo)
    with (
        tempfile.TemporaryDirectory() as logs,
        Supervisor(Path(logs), Path(logs, "events"), settings.site) as boss,
    ):
        addresses = add_workers(boss, chunks, CORES)
        boss.wait_until_ready()
        learner = Runner(Pool.connect(addresses), settings.algo, settings.seed, Ranks())
        samples = settings.algo.rollout_steps * settings.pool.envs

        def rate_of(update: Callable[[], object], torch_threads: int) -> float:
            torch.set_num_threads(torch_threads)
            start_s = time.perf_counter()
            for _ in range(_UPDATES_PER_ROUND):
                update()
            return _UPDATES_PER_ROUND * samples / (time.perf_counter() - start_s)

        rate, peer_rate = medians(
            lambda: rate_of(learner.update, 1),
            lambda: rate_of(lambda: peer.learn(samples, reset_num_timesteps=False), CORES),
        )
    yield Figure("PPO_000", "samples per second on two cores", rate, "Stable-Baselines3", peer_rate)
