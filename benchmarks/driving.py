"""The driving study's speed."""

import time
from collections.abc import Callable, Iterator
from functools import partial

import envpool
import numpy as np
import torch
from common import CORES, Figure, medians, network_alone, plan_driving, with_workers
from sb3_peer import make_peer

from paddock.algos.job import chunks_of
from paddock.algos.settings import PPOSettings
from paddock.driving.env import DrivingVectorEnv
from paddock.driving.settings import BirdsEyeSettings, DrivingSettings
from paddock.store.steps import RESULTS, Step
from paddock.training.ranks import Ranks

_UPDATES_PER_ROUND = 6


def _simulation(name: str = "PPO_000", overrides: str = "") -> Callable[[], float]:
    """Replays the expert's actions, so that the ego meets junctions and queues."""
    train, settings = plan_driving(RESULTS, overrides, name)
    worlds, steps, task = (
        settings.pool.chunk_size,
        200,
        {"observation": settings.task.observation.name},
    )
    options = {"task": task, "car": train.settings["car"], **train.settings["traffic"]}
    envs = [
        DrivingVectorEnv(town=[folder] * worlds, autoreset_mode="SameStep", **options)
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

    return ours


def scenarios() -> Iterator[Figure]:
    """All 46 types as `PPO_scenarios` has them, and those that fit along `PPO_000`'s routes."""
    along = (
        "training.towns=[Aspen,Larch,Oak] training.routes={scenario_types:all,scenario_every_m:100}"
    )
    *rates, plain = medians(
        _simulation("PPO_scenarios"), _simulation(overrides=along), _simulation()
    )
    for name, rate in zip(("scenarios", "scenarios in ambient traffic"), rates, strict=True):
        yield Figure(name, "physics ticks per CPU-second", rate, "without scenarios", plain)


def simulator() -> Iterator[Figure]:
    worlds = plan_driving(RESULTS)[1].pool.chunk_size
    highway = envpool.make("highway-v0", "gymnasium", num_envs=worlds, num_threads=1)
    highway.reset()
    ticks_per_step = highway.config["simulation_frequency"] // highway.config["policy_frequency"]

    def peer() -> float:
        keep_lane, start_s = np.ones(worlds, np.int32), time.process_time()
        for _ in range(10):
            highway.step(keep_lane)
        return 10 * worlds * ticks_per_step / (time.process_time() - start_s)

    rate, peer_rate = medians(_simulation(), peer)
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
    samples = settings.algo.rollout_steps * settings.pool.envs

    def rate_of(update: Callable[[], object]) -> float:
        start_s = time.perf_counter()
        for _ in range(_UPDATES_PER_ROUND):
            update()
        return _UPDATES_PER_ROUND * samples / (time.perf_counter() - start_s)

    with with_workers(train, settings, Ranks()) as runner:
        peer = peer_of(train, settings, torch.device("cpu"))
        updates = runner.update, peer, network_alone(runner)
        rate, peer_rate, alone = medians(*(partial(rate_of, each) for each in updates))
    unit = "samples per second on two cores"
    yield Figure("PPO_000", unit, rate, "Stable-Baselines3", peer_rate)
    yield Figure("PPO_000", unit, rate, "its network alone", alone)


def peer_of(train: Step, settings: DrivingSettings, device: torch.device) -> Callable[[], None]:
    """One update of Stable-Baselines3, in the step's worlds."""
    assert isinstance(settings.algo, PPOSettings)
    towns = [town for chunk in chunks_of(train) for town in chunk.arguments["town"]]
    env = DrivingVectorEnv(town=towns, autoreset_mode="SameStep", **settings.traffic.plain())
    peer = make_peer(env, settings.algo, device)

    def update() -> None:
        torch.set_num_threads(CORES)
        peer.learn(settings.algo.rollout_steps * env.num_envs, reset_num_timesteps=False)
        torch.set_num_threads(1)

    return update
