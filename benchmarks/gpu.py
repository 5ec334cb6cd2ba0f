"""How near training comes to the rate of its network alone. Without a GPU, it is cut down."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from common import Figure, medians, network_alone, plan_driving, with_workers
from driving import peer_of

from paddock.config.settings import SiteSettings
from paddock.files import write_json
from paddock.store.steps import RESULTS
from paddock.studies.imitation.batches import Batch, Batches, loaded
from paddock.studies.imitation.buffer import ENTRY
from paddock.studies.imitation.network import CILRS
from paddock.studies.imitation.samples import LABEL, SAMPLES_FORMAT, Samples
from paddock.studies.imitation.settings import EYE, NetworkSettings, TrainingSettings
from paddock.studies.imitation.training import mean_errors
from paddock.training.ranks import Ranks

_HAS_GPU = torch.cuda.is_available()
_WHERE = f"on {torch.cuda.get_device_name()}" if _HAS_GPU else "on the CPU, cut down"
_SITE = SiteSettings(device="cuda" if _HAS_GPU else "cpu")
_FEWER_ROUTES = "training.routes.count=20"
_VIEWS = "" if _HAS_GPU else "pool.envs=16 algo.rollout_steps=2 algo.accumulation_steps=1"
_VECTORS = "pool.envs=16384 pool.chunk_size=512 algo.threads=1" if _HAS_GPU else ""


def gpu() -> Iterator[Figure]:
    yield from _ppo("PPO_gpu", _VIEWS, has_peer=False)
    yield from _ppo("PPO_000", _VECTORS, has_peer=True)
    yield _imitation()


def _rate_of(work: Callable[[], object], samples: int) -> float:
    start_s = time.perf_counter()
    work()
    if _HAS_GPU:
        torch.cuda.synchronize()
    return samples / (time.perf_counter() - start_s)


def _ppo(name: str, overrides: str, has_peer: bool) -> Iterator[Figure]:
    train, settings = plan_driving(RESULTS, f"{_FEWER_ROUTES} {overrides}", name)
    samples = settings.algo.rollout_steps * settings.pool.envs
    with Ranks.joined(1, _SITE) as ranks, with_workers(train, settings, ranks) as runner:
        others = {"its network alone": network_alone(runner)}
        if has_peer:
            others["Stable-Baselines3"] = peer_of(train, settings, ranks.device)
        works = runner.update, *others.values()
        rate, *rates = medians(*(partial(_rate_of, each, samples) for each in works))
    for other, its_rate in zip(others, rates, strict=True):
        yield Figure(name, f"samples per second {_WHERE}", rate, other, its_rate)


def _imitation() -> Figure:
    size, steps = (TrainingSettings().batch_size, 50) if _HAS_GPU else (8, 2)
    with Ranks.joined(1, _SITE) as ranks, TemporaryDirectory() as folder:
        network = CILRS(NetworkSettings()).to(device := ranks.take_device())
        optimiser = torch.optim.Adam(network.parameters(), fused=True)
        batches = loaded(_blank_batches(Path(folder), size), range(10**6), device)
        first = next(batches)

        def learn(take: Callable[[], Batch]) -> None:
            for _ in range(steps):
                optimiser.zero_grad()
                mean_errors(network, take(), TrainingSettings().loss).sum().backward()
                optimiser.step()

        works = (partial(learn, each) for each in (batches.__next__, lambda: first))
        rate, alone = medians(*(partial(_rate_of, each, size * steps) for each in works))
    return Figure("ResNet-34", f"images per second {_WHERE}", rate, "its network alone", alone)


def _blank_batches(folder: Path, size: int, frames: int = 10_000) -> Batches:
    shape = NetworkSettings().height_px, NetworkSettings().width_px, 3
    about = {"format": SAMPLES_FORMAT, "cameras": [EYE], "image_shape": shape}
    write_json(folder / "samples.json", about)
    np.ones((frames, *shape), np.uint8).tofile(folder / "images.bin")
    np.array([((0, 0, 0), (0, 0, 0), 1, 2)] * frames, LABEL).tofile(folder / "labels.bin")
    entries = np.array([(0, frame) for frame in range(frames)], ENTRY)
    return Batches([Samples(folder)], entries, size, seed=0)
