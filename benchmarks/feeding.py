"""What it costs to bring full bird's-eye views to the learner, with its network taken out."""

import time
from collections.abc import Iterator

import numpy as np
import psutil
import torch
from common import Figure, medians, plan_driving, with_workers

from paddock.algos.job import chunks_of
from paddock.driving.env import DrivingVectorEnv
from paddock.store.steps import RESULTS
from paddock.training.ranks import Ranks

_STEPS = 16
# PPO_gpu's worlds and chunks. Its rollout and its list of routes are cut down.
_OVERRIDES = f"algo.rollout_steps={_STEPS} training.routes.count=20 algo.accumulation_steps=32"


def feeding() -> Iterator[Figure]:
    train, settings = plan_driving(RESULTS, _OVERRIDES, "PPO_gpu")
    chunks, views = chunks_of(train), _STEPS * settings.pool.envs
    with with_workers(train, settings, Ranks()) as runner:
        envs, workers = runner.envs, psutil.Process().children(recursive=True)
        ahead = torch.tensor([0.5, 0.7])
        by_workers_s = []

        def take_in() -> float:
            start_s, workers_s = time.process_time(), _cpu_s(workers)
            envs.rollout(_STEPS, lambda observations, *_: ahead.expand(len(observations), 2))
            spent_s = time.process_time() - start_s
            by_workers_s.append(_cpu_s(workers) - workers_s)
            return views / spent_s

        target = np.ones_like(envs.pool.rows[0])

        def copy() -> float:
            start_s = time.process_time()
            for rows in envs.pool.rows[1:]:
                np.copyto(target, rows)
            return views / (time.process_time() - start_s)

        alone = [DrivingVectorEnv(**each.arguments) for each in chunks[:: len(chunks) // 4]]
        for each in alone:
            each.reset(seed=0)

        def render() -> float:
            start_s = time.process_time()
            for each in alone * _STEPS:
                each.simulator.birds_eye_views(settings.task.birds_eye)
            return len(alone) * _STEPS * settings.pool.chunk_size / (time.process_time() - start_s)

        rate, copy_rate, render_rate = medians(take_in, copy, render)
    unit = "views of 10x256x256 per CPU-second"
    yield Figure("taken in by the learner", unit, rate, "one plain copy of each", copy_rate)
    delivered = views / float(np.median(by_workers_s[1:]))
    yield Figure("delivered by a worker", unit, delivered, "the renderer alone", render_rate)


def _cpu_s(processes: list[psutil.Process]) -> float:
    return sum(sum(each.cpu_times()[:2]) for each in processes)
